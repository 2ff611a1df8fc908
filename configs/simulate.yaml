# Write a simulated cohort folder with a known truth.
defaults:
  - data@_global_: simulated
  - _self_

out: ???
