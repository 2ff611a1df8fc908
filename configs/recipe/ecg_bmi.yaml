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
