# A random forest.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.ForestHead
trees: 200
feature_fractions: [0.1, 0.3]  # tried at a split; out-of-bag error chooses one
max_leaves: 512
rows_per_tree: 4000
