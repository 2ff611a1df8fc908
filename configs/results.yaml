# Shared by the commands that write a run folder.
defaults:
  - trainer: auto
  - logger: wandb
  - cache: user
  - _self_

seed: 0
overwrite: false    # allow results made with other settings or data to be replaced
