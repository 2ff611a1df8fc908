# The share of features per split is already tuned in each fold.
options:
  - model=forest
  - model.max_leaves=64,512,2048
  - model.trees=200,500
