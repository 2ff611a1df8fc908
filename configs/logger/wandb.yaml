mode: offline       # offline, online or disabled. Only online sends anything
project: deltabmi
entity: null
group: null         # the sweep, or else the model
tags: []
weights: false      # also log the trained model, as an artifact
