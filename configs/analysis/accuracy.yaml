# @package analysis.accuracy
_target_: deltabmi.analyses.performance.accuracy.Accuracy
strata: ["sex?", "ethnicity?", "age:50:65:80?", "bmi:18.5:25:30?"]  # as in prognosis.yaml
draws: 1000         # bootstrap resamples
seed: ${seed}
