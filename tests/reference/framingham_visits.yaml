# All three examinations, for trajectories.
name: Framingham teaching set
visits:
  file: framingham.csv.gz
  columns: {person_id: RANDID, outcome_clock: TIME, visit_number: PERIOD}
  units: {outcome_clock: days}
  sex: {male: 1, female: 2}
blocks:
  clinic: {features: [SYSBP, DIABP, TOTCHOL, HEARTRTE]}
