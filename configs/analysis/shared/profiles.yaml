# Shared by the analyses of model=profiles.
by: null            # a column of cohorts or ancestries, each analysed by itself too: the model's `cohorts`
only: {}            # keep these people: +analysis.NAME.only.site=[A,B], or a comparison such as '<65'
draws: 300          # bootstrap resamples
seed: ${seed}
