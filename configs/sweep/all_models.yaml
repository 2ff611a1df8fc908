# Each model with its defaults. Lift the time limit for a full fit of resnet_paper.
defaults:
  - grid
  - _self_

options:
  - model=glob(*)
  - trainer.max_minutes=5
