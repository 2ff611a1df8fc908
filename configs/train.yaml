# Train a model on a cohort's training people.
defaults:
  - data: simulated
  - model: resnet
  - results
  - _self_

target: bmi         # any numeric visit column
out: runs/train
