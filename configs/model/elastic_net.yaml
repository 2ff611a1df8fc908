# Keeps correlated analytes together.
defaults:
  - shared/head@_here_
  - shared/penalised@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.ElasticNetHead
l1_ratio: 0.5
