# For W&B Sweeps: wandb sweep scripts/wandb_sweep.yaml, then wandb agent SWEEP_ID on each machine.
# Put your cohort in `command`. W&B stores this file, so name its folder by a relative path or a link.
method: bayes
metric: {name: val/r2, goal: maximize}
run_cap: 20
early_terminate: {type: hyperband, min_iter: 2, eta: 3}
parameters:
  model.learning_rate: {distribution: log_uniform_values, min: 0.001, max: 0.03}
  model.lead_dropout: {distribution: uniform, min: 0, max: 0.5}
  model.width: {values: [0.5, 1, 1.5]}
program: train.py
command:
  - ${interpreter}
  - ${program}
  - --config-name=agent
  - data=simulated
  - model.members=1
  - ${args_no_hyphens}
