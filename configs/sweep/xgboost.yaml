# The number of trees is already tuned in each fold.
trials: 20
options:
  - model=xgboost
  - model.depth=range(2,9)
  - model.learning_rate=tag(log,interval(0.015,0.15))
  - model.feature_fraction=interval(0.1,1)
  - model.row_fraction=interval(0.4,1)
  - model.min_leaf=5,10,30,100
