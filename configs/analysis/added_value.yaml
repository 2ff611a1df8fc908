# @package analysis.added_value
defaults:
  - shared/exposure@_here_
  - _self_

_target_: deltabmi.analyses.disease.added_value.AddedValue
outcomes: null      # all that the cohort can give
strata: ["bmi_paper?", "ethnicity?", "setting?"]  # as in prognosis.yaml
horizon_years: 5
landmark_days: 90
min_events: 20
draws: 1000         # bootstrap resamples
seed: ${seed}
