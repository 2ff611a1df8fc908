# @package analysis.reconstruction
_target_: deltabmi.analyses.explanation.reconstruction.Reconstruction
draws: 1000         # bootstrap resamples
seed: ${seed}
