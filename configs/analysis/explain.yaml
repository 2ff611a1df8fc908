# @package analysis.explain
_target_: deltabmi.analyses.explanation.explain.Explain
traversals: 6       # how many of the top features get a figure
measurements: null  # a block of the cohort, such as its machines' own measurements, instead of ours
depth: 4            # of XGBoost's trees
learning_rate: 0.05
draws: 1000         # bootstrap resamples
seed: ${seed}
