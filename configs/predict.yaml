# Predict from ECG files with a trained model.
defaults:
  - trainer: auto
  - cache: user
  - _self_

run: ???
input: ???          # a file, or a folder that is searched to any depth
out: predictions.csv
