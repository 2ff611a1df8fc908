# @package analysis.lifestyle
_target_: deltabmi.analyses.subgroups.lifestyle.Lifestyle
unhealthy:          # by column: any of these values or comparisons. A column that is absent is passed over
  sleep_hours: ["<7", ">9"]
  met_minutes: ["<=600"]  # of moderate and vigorous activity a week
  smoking: [current, former, previous, "yes", "true", "1"]
healthy:            # where given, a value in neither list is refused
  smoking: [never, "no", "false", "0"]
outcomes: null      # with dated diagnoses: diabetes, ischaemic_heart_disease, copd, kidney_disease and your own
adjust: ["bmi?", "age?", "sex?"]
splines: [bmi, age]
landmark_days: 90
min_events: 20
