# Each model with its defaults. Lift the time limit for a full fit of resnet_paper.
options:
  - model=glob(*)
  - trainer.max_minutes=5
