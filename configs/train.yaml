# Train a model on a cohort's training people.
defaults:
  - data: simulated
  - model: resnet
  - results
  - _self_

target: bmi         # any numeric visit column
with: {}            # +with.NAME=RUN makes that run's out-of-sample predictions the block NAME
panel: null         # keep only the features that this table or cohort folder has too; `external` is cohort.yaml's
folds: null         # 2 to 10: train a network for each fold, so that everyone gets an out-of-fold score
init: null          # a finished run whose network is fine-tuned
out: runs/train
