# From nearly ridge to nearly LASSO.
options:
  - model=elastic_net
  - model.l1_ratio=0.1,0.3,0.5,0.7,0.9
