# @package analysis.health
defaults:
  - shared/adjusted@_here_
  - _self_

_target_: deltabmi.analyses.omics.health.Health
gap: delta_percent  # or the bias-corrected delta
# Yes-or-no columns. With ?, only if present.
pressure_medicines: ["med_bp?"]
lipid_medicines: ["med_lipids?", "med_cholesterol?", "med_statin?"]
diabetes_medicines: ["med_diabetes?", "med_diabetes_pills?", "med_insulin?", "med_metformin?"]
