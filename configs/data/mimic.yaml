_target_: deltabmi.cohort.sources.mimic.Mimic
root: ???           # a folder that holds MIMIC-IV-ECG and MIMIC-IV's hosp module, or their demos
hosp: null          # the hosp folder, if it lies elsewhere
max_gap_days: 30    # between an ECG and its BMI
require_bmi: true   # false keeps the other ECGs too
split_seed: 0
