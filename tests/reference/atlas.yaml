name: HITChip Atlas
visits: {file: samples.csv, columns: {visit_id: sample, person_id: subject, visit_number: time}}
blocks:
  microbiome: {file: abundance.csv.gz, columns: {visit_id: sample}, scale: counts}
