# Train a model on a cohort's training people.
defaults:
  - data: simulated
  - model: resnet
  - results
  - _self_

target: bmi         # any numeric visit column
with: {}            # +with.NAME=RUN makes that run's out-of-sample predictions the block NAME
panel: null         # keep only the features that this table or cohort folder has too; `external` is cohort.yaml's
out: runs/train
