# @package analysis.log_scale
_target_: deltabmi.analyses.subgroups.log_scale.LogScale
seed: ${seed}
