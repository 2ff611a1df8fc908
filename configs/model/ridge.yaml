# A linear model that keeps every analyte.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.RidgeHead
penalties: 200
penalty_range: [1, 1000]
extend_grid: true   # go further when an end of the range wins
