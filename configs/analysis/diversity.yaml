# @package analysis.diversity
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.physiology.Physiology
block: diversity    # worked out from the cohort's taxa
max_gap_days: 46
