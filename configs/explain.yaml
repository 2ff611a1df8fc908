# Show which features of the heartbeat drive a model's prediction.
defaults:
  - data: null      # the run's own cohort
  - analysis: [explain]
  - results
  - _self_

run: ???
vae: ???            # a trained model=vae
with: {}
out: null           # the run's own folder
