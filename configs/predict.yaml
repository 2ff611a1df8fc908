# Predict from ECG files or a table with a trained model.
defaults:
  - trainer: auto
  - cache: user
  - _self_

run: ???
input: ???          # an ECG file or a folder of them; for an omics model, a table or a cohort folder
out: predictions.csv
