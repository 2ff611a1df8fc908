# @package analysis.robustness
defaults:
  - shared/exposure@_here_
  - _self_

_target_: deltabmi.analyses.disease.robustness.Robustness
outcomes: null      # all that the cohort can give
landmark_days: 90
other_landmarks: [0, 365, 730]
look_back_days: 365  # of observation before the index visit
further:            # groups of covariates, added one at a time and then together. With ?, only if present
  smoking: ["smoking?", "smoker?"]
  pressure: ["sbp?", "dbp?"]
  HbA1c: ["hba1c?", "labs.hba1c?"]
  waist: ["waist?", "waist_to_height?"]
  ECG: ["ecg_measures.heart_rate?", "ecg_measures.pr_ms?", "ecg_measures.qrs_ms?", "ecg_measures.qtc_ms?", "ecg_measures.qrs_axis?"]
exclude: {}         # a check for each: +analysis.robustness.exclude.setting=inpatient
devices: ["device?", "site?"]
horizon_years: 5
min_events: 20
draws: 1000         # bootstrap resamples
seed: ${seed}
