# How many principal components the forest reads.
options:
  - model=microbiome
  - model.components=10,25,50,100
