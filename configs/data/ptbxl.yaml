_target_: deltabmi.cohort.sources.ptbxl.Ptbxl
root: null          # the folder with ptbxl_database.csv
rate: 100           # which copies to read: 100 or 500 Hz
require_bmi: true   # false keeps the ECGs without height or weight too, which the VAE can learn from
