# Show which features of the heartbeat, or which analytes, drive a model's prediction.
defaults:
  - data: null      # the run's own cohort
  - analysis: [explain, analytes, subgroups, response]
  - results
  - _self_

run: ???
vae: null           # a trained model=vae, for an ECG model
with: {}
out: null           # the run's own folder
