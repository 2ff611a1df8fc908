# Shared by profile_risks and profile_value.
diseases: ["hx_*"]  # patterns of yes-or-no visit columns
medicines: ["med_*"]
outcomes: null      # all that the cohort can give
free_of:            # by outcome: a yes in any such column leaves a person out of it
  mace: [hx_chd, hx_mi, hx_stroke, hx_pad, hx_cvd]
  diabetes: ["hx_diabetes*", "med_diabetes*", med_insulin, med_metformin]
landmark_days: 90
