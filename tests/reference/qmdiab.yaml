name: QMDiab
visits: {file: phenotypes.csv, columns: {person_id: sample_id, sex: gender}, sex: {male: 1, female: 0}}
blocks:
  plasma: {file: plasma.csv.gz, columns: {person_id: sample_id}, scale: log}
  urine: {file: urine.csv.gz, columns: {person_id: sample_id}, scale: log}
