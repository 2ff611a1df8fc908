# Describe a cohort and list its problems.
defaults:
  - data: simulated
  - model: resnet   # its preprocessing is used, so training finds the cache filled
  - cache: user
  - _self_

target: bmi
ecgs: true          # false skips reading the ECG files
out: null           # a CSV file for the full list of problems
