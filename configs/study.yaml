# Run a whole paper, from raw files to one report.
defaults:
  - data: simulated
  - recipe: ecg_bmi
  - results
  - _self_

target: bmi
folds: null         # 2 to 10: cross-fit the ECG network, so that analyses use the whole cohort
out: runs/study     # each step writes out/NAME, and takes steps.NAME.KEY=VALUE
