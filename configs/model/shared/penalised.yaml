# Shared by the LASSO and the elastic net.
penalties: 200
eps: null           # the smallest penalty over the largest: 0.05 for one block, 0.01 for several
extend_grid: true   # go further down when the smallest penalty wins
inner_folds: 10
