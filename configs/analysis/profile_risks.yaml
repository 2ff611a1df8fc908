# @package analysis.profile_risks
defaults:
  - shared/profiles@_here_
  - shared/profile_outcomes@_here_
  - _self_

_target_: deltabmi.analyses.subgroups.profile_risks.ProfileRisks
horizons_years: [5, 10]
