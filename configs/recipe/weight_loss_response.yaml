# @package _global_
# Nielsen et al. (2020). `uses` passes an earlier step's folder as an option.
steps:
  response: {command: train, overrides: [model=response]}
  accuracy: {command: evaluate, overrides: [analysis=response], uses: {run: response}}
