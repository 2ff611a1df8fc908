# @package analysis.network
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.network.Network
blocks: null        # all but phenotypes, taxa and ecg_measures
max_missing: 0.1    # of people, for an analyte
curved: true        # adjust for the square of the inferred BMI too; the paper does not
months: 18          # of follow-up
max_followed: 200   # pairs that get a model over time
