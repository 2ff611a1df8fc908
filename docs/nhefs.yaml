# NHEFS: smokers weighed in 1971 and 1982. The blocks hold only what was known in 1971.
name: NHEFS
visits:
  file: nhefs.csv.gz
  columns: {person_id: seqn, height: ht, weight: wt71, weight_before: wt71, weight_after: wt82}
  units: {height: cm, weight: kg}
  sex: {male: 0, female: 1}
  missing: {diabetes: 2, hbp: 2, hbpmed: 2}
blocks:
  habits:
    features: [smokeintensity, smokeyrs, exercise, active, alcoholhowmuch, education]
  health:
    features: [cholesterol, diabetes, hbp, hbpmed, asthma, bronch, hf, pepticulcer, tumor, weakheart, wtloss]
