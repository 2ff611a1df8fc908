_target_: deltabmi.cohort.sources.folder.Folder
root: ???           # the folder with visits.csv
config: null        # a cohort.yaml kept elsewhere, as for a read-only folder
split_seed: 0       # keep it the same for all models of a cohort
