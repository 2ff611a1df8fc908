# @package _global_
# Pastika et al. (2024). `uses` passes an earlier step's folder as an option.
steps:
  resnet:
    command: train
    overrides: [model=resnet]
  accuracy:
    command: evaluate
    overrides: [analysis=accuracy]
    uses: {run: resnet}
  prognosis:
    command: evaluate
    overrides: [analysis=prognosis]
    uses: {run: resnet}
  vae:
    command: train
    overrides: [model=vae]
  reconstruction:
    command: evaluate
    overrides: [analysis=reconstruction]
    uses: {run: vae}
  explain:
    command: explain
    uses: {run: resnet, vae: vae}
