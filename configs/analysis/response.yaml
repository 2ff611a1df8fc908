# @package analysis.response
_target_: deltabmi.analyses.response.response.ResponseAccuracy
repeats: 10         # of the nested cross-validation; the paper has 50
permutations: 50    # of each kind
without: []         # further ensembles that lack these blocks, as in [[microbiome,urine]]
rule_out: 0.3       # thresholds to quote
rule_in: 0.7
least_frequency: 0.15  # of selection, for a feature to be drawn
draws: 1000         # bootstrap resamples
seed: ${seed}
