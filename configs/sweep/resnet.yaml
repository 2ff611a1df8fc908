# Searches with one network. Train the winner again with model.members=5.
trials: 20
options:
  - model=resnet
  - model.members=1
  - model.learning_rate=tag(log,interval(0.001,0.03))
  - model.weight_decay=tag(log,interval(0.005,0.5))
  - model.lead_dropout=interval(0,0.5)
  - model.width=0.5,1,1.5
  - model.kernel=3,5,7
  - model.batch_size=32,64,128
