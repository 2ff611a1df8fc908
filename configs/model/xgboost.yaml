# Boosted trees.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.XgboostHead
max_trees: 3000     # an inner fold stops them earlier
depth: 7
learning_rate: 0.015
feature_fraction: 0.5  # of each tree
row_fraction: 0.5
min_leaf: 30
shrinkage: 20       # L2 penalty on the leaves
combine: true       # add decorrelated features and a linear score, given at most 100 features and 50 people for each
outlier_sd: null    # one extreme person moves only a leaf
