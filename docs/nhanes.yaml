# NHANES 1999-2018 with linked mortality, as one table with a row per person.
name: NHANES adults
visits:
  file: nhanes.csv.gz
  exclude: {age: "<20", pregnant: 1}
  columns:
    person_id: seqn
    ethnicity: race_ethnicity
    death_time: permth_exm
    death_event: mortstat
    glucose: glucose_fasting
    triglycerides: triglycerides_fasting
  units:
    death_time: months
    height: cm
    waist: cm
    glucose: mg/dL
    triglycerides: mg/dL
    hdl: mg/dL
    ldl: mg/dL
    insulin: uU/mL
    creatinine: mg/dL
    crp: mg/L
blocks:
  labs:
    features: [hba1c, total_cholesterol, hdl, albumin, alt, ast, alp, ggt, ldh, bilirubin, bun, creatinine, uric_acid,
      "*_serum", total_protein, globulin, calcium, phosphorus, iron, sodium, potassium, chloride, bicarbonate,
      osmolality, wbc, "*_pct", rbc, hemoglobin, hematocrit, mcv, mch, mchc, rdw, platelets, mpv]
  phenotypes:
    features: [sbp, dbp, pulse, waist, arm_circumference, sedentary_minutes, sleep_hours, general_health,
      urine_albumin, urine_creatinine]
diagnoses:   # the reasons for prescriptions, asked only in 2013-2018
  file: rx_icd10cm.csv.gz
  columns: {person_id: seqn, code: icd10cm}
  system: icd10
