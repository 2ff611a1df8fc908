# @package analysis.panel
_target_: deltabmi.analyses.omics.panel.RestrictedPanel
draws: 1000         # bootstrap resamples
seed: ${seed}
