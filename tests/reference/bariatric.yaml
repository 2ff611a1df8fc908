name: Bariatric surgery
missing: [-9, -99]
visits:
  file: bariatric_wide.csv.gz
  columns: {person_id: SUBJECTS, diet: SURGERY, sex: GENDER, bmi: bmi_T0, weight_before: PESO_T0, weight_after: PESO_T5}
blocks:
  clinical:
    features: [GLU_T0, INS_T0, HBA1C_T0, TG_T0, COL_T0, HDL_T0, PCR_T0, LEP_T0, ADIPO_T0, GPT_T0]
  lipids:
    features: ["PC.*_T0", "lysoPC.*_T0", "SM.*_T0"]
