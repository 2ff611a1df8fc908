name: Heterogeneous stock mice
genotypes: mouse_hs1940
visits: {file: phenotypes.csv, columns: {person_id: IID, body_index: bmi}}
