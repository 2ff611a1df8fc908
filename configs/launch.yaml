# Where a command runs, and what a multirun tries.
defaults:
  - sweep: grid
  - launcher: local
  - _self_
