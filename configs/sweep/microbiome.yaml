# How many principal components the forest reads.
defaults:
  - grid
  - _self_

options:
  - model=microbiome
  - model.components=10,25,50,100
