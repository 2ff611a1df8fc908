# The kind of fitting and the distance of the map, ranked by the subgroups' stability.
options:
  - model=manifold
  - model.mode=cylinder,ball
  - model.distance=euclidean,correlation
