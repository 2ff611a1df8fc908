# Shared by the omics heads.
blocks: null        # all but phenotypes, taxa and ecg_measures. `standard` is the six standard blood measures
covariates: []      # visit columns that are predictors too, such as [age,sex]
features: []        # only these names or patterns of the blocks
without: []         # names or patterns to leave out
allow: []           # names that look like body measures and are none
by_sex: false
log_target: null    # true if the target is always above zero
impute: median      # median, or forest (missForest, as in the paper; far slower)
max_missing: 0.1    # of people for a feature, and of a block for a visit
max_gap_days: 46    # between the sample and the visit, where a block is joined by date
outlier_sd: 3       # people whose target lies further out are scored, but not learned from
cap_sd: 5           # z-scores of features are capped here
