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
  added_value: {command: evaluate, overrides: [analysis=added_value], uses: {run: resnet}}
  robustness: {command: evaluate, overrides: [analysis=robustness], uses: {run: resnet}}
  phewas: {command: evaluate, overrides: [analysis=phewas], uses: {run: resnet}}
  block_scan: {command: evaluate, overrides: [analysis=block_scan], uses: {run: resnet}}
  gwas: {command: evaluate, overrides: [analysis=gwas], uses: {run: resnet}}
