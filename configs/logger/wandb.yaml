mode: offline       # offline, online or disabled. Only online sends anything
project: deltabmi
entity: null
group: null
tags: []
