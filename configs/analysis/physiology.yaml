# @package analysis.physiology
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.physiology.Physiology
block: phenotypes
max_gap_days: null  # between a value and the visit, where the block is joined by date
