# The penalty is already tuned in each fold, so this varies the preparation.
options:
  - model=lasso
  - model.cap_sd=3,5,null
  - model.outlier_sd=3,null
