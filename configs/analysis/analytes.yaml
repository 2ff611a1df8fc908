# @package analysis.analytes
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.analytes.Analytes
shown: 20           # analytes in a figure
shap_people: 500    # a random sample, for trees
draws: 1000         # bootstrap resamples
seed: ${seed}
