# @package analysis.profile_value
defaults:
  - shared/profiles@_here_
  - shared/profile_outcomes@_here_
  - _self_

_target_: deltabmi.analyses.subgroups.profile_value.ProfileValue
covariates: []      # in the base model as well
horizon_years: 10
min_events: 20
shift_at: {bmi: 30, age: 55, smoking: 0}  # the person for whom the ten-point shift is worked out
lasso: true
