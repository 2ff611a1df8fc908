# It has nothing to tune but the preparation.
options:
  - model=ols
  - model.cap_sd=3,5,null
  - model.outlier_sd=3,null
