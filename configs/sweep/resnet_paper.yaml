# The published network's training settings. It needs a GPU.
trials: 20
options:
  - model=resnet_paper
  - model.learning_rate=tag(log,interval(0.0001,0.003))
  - model.dropout=interval(0,0.5)
  - model.kernel=9,17
  - model.batch_size=32,64,128
