# How many candidates the search sees, and how many it may add.
options:
  - model=response
  - model.prefilter=10,20,40
  - model.most_added=3,8
