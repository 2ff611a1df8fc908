# Boosted trees.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.XgboostHead
max_trees: 3000     # an inner fold stops them earlier
depth: 5
learning_rate: 0.05
feature_fraction: 0.4
row_fraction: 0.7
min_leaf: 20
