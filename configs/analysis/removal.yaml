# @package analysis.removal
_target_: deltabmi.analyses.omics.removal.Removal
steps: 100
draws: 300          # bootstrap resamples at each step
seed: ${seed}
