# Least squares, for a few predictors.
defaults:
  - shared/head@_here_
  - _self_

_target_: deltabmi.models.tabular.heads.OlsHead
