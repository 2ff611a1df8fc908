# One network on all GPUs, by distributed data parallelism.
defaults:
  - auto
  - _self_

devices: null
