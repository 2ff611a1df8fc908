# @package analysis.comparison
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.comparison.Comparison
strata: ["sex?"]    # as in prognosis.yaml
draws: 1000         # bootstrap resamples
seed: ${seed}
