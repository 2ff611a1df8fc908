# The Framingham teaching set: one row per examination, with outcomes counted in days from the first.
name: Framingham teaching set
visits:
  file: framingham.csv.gz
  where: {PERIOD: 1}
  columns:
    person_id: RANDID
    cvd_time: TIMECVD
    cvd_event: CVD
    hypertension_time: TIMEHYP
    hypertension_event: HYPERTEN
    death_time: TIMEDTH
    death_event: DEATH
  units: {cvd_time: days, hypertension_time: days, death_time: days}
  sex: {male: 1, female: 2}
outcomes:
  cvd: {label: Cardiovascular disease}
