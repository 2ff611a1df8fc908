# The scale of the biomarkers and the strictness of replication, ranked by the profiles' stability.
options:
  - model=profiles
  - model.log=false,true
  - model.certainty=0.7,0.8
