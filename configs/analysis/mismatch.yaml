# @package analysis.mismatch
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.mismatch.Mismatch
corrected: false    # true classes BMI + delta, which has no shrinkage but more noise
markers: [triglycerides, hdl, ldl, glucose, insulin, homa_ir, crp, hba1c, adiponectin, vitamin_d]  # those present
max_gap_days: 46    # between a phenotype or stool sample and the visit, where a block is joined by date
clusters: 4
seed: ${seed}
