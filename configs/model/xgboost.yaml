# Boosted trees.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.XgboostHead
max_trees: 3000     # an inner fold stops them earlier
depth: 7
learning_rate: 0.02
feature_fraction: 0.5  # of each tree
row_fraction: 0.5
min_leaf: 30
shrinkage: 20       # L2 penalty on the leaves
