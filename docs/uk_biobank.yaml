# UK Biobank's first imaging visit, from one table of the Research Analysis Platform with raw codes and field names,
# and the resting ECGs of field 20205. In a basket's table, p53_i2 is 53-2.0, and p41280_a* is 41280-0.*
name: UK Biobank
follow_up_ends: 2022-10-31   # set this to your release's last day of complete hospital data
visits:
  file: participants.csv
  columns:
    person_id: eid
    date: p53_i2             # date of attending the assessment centre
    age: p21003_i2           # age then
    bmi: p21001_i2
    sex: p31
    death_date: p40000_i0
    observed_until: p191     # date lost to follow-up
  sex: {female: 0, male: 1}
ecg:
  files: ecgs/{person_id}_20205_2_0.xml
diagnoses:
  file: participants.csv
  columns: {person_id: eid}
  wide:                      # hospital inpatient codes, and the date that each was first recorded
    icd10: {code: p41270, date: "p41280_a*"}
