# Where a command runs, and what a multirun tries.
defaults:
  - _self_
  - sweep: grid
  - launcher: local

sweep:
  options: []         # overrides as on the command line, which wins for any option that it gives too
  trials: null        # a number makes it an adaptive search; an interval needs that, and takes 20 unless told
  prune: true         # a search ends the networks that fall far behind
  seed: 0
