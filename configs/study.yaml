# Run a whole paper, from raw files to one report.
defaults:
  - data: simulated
  - recipe: ecg_bmi
  - results
  - _self_

target: bmi
out: runs/study     # each step writes out/NAME, and takes steps.NAME.KEY=VALUE
