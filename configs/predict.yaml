# Predict from ECG files or a table with a trained model.
defaults:
  - ecg: undeclared
  - trainer: auto
  - cache: user
  - _self_

run: pretrained     # the packaged model, or a run folder
input: ???          # an ECG file or a folder of them; for an omics model, a table or a cohort folder
calibration: null   # the `out` of an external evaluation, whose correction and interval then apply
out: predictions.csv
