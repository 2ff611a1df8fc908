# @package analysis.trajectories
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.trajectories.Trajectories
months: 18
knots: [6, 12]      # months at which the slope may change
shuffles: 100       # of the no-change simulation
seed: ${seed}
