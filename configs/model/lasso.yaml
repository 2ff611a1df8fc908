# The paper's model: a sparse linear one.
defaults:
  - shared/head@_here_
  - shared/penalised@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.ElasticNetHead
l1_ratio: 1.0
