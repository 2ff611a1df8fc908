# `train` as a trial of `wandb agent`: --config-name agent
defaults:
  - train
  - _self_

logger:
  mode: online
  group: ${oc.env:WANDB_SWEEP_ID}
out: runs/agent/${oc.env:WANDB_SWEEP_ID}/${oc.env:WANDB_RUN_ID}
