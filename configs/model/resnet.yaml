# An ensemble of small ResNets, tuned for a few thousand ECGs on a laptop.
_target_: deltabmi.models.ecg.resnet.ResNetRegressor

leads: [I, II, V1, V2, V3, V4, V5, V6]  # any of the 12; the other four are sums of I and II
rate: 100                 # Hz, whatever the files' own rate
band_hz: [1.5, 40]        # the slowest waves only distracted the network
band_last: true           # filter after resampling, so that the files' own rate barely matters
mains_hz: [50, 60]        # both, so that a model can move between continents

window_seconds: 0.96      # what a network reads at once
windows: 20               # windows averaged into a prediction, shared out among the members
members: 5                # networks in the ensemble
width: 1.0                # multiplies the channels
depth: 1                  # blocks per stage
channels: [48, 48, 48, 64]  # per stage
strides: [2, 2, 2, 2]
kernel: 3
stem_kernel: 1
stem_rate: 100            # Hz after the first layer; raise it to keep more of a higher `rate`
stride_first: true        # stride in a block's first convolution, which is cheaper than in its second
compand: true             # log-compress the leads, and add decorrelated copies and slopes
spatial_ridge: true       # blend in a kernel regression on how the leads covary
head: mean                # mean or flatten, over time

dropout: 0.0
lead_dropout: 0.25        # chance that a lead is blanked, in the first 80% of training
side_targets: [age, sex, height, weight]  # learned alongside where the cohort has them; never inputs
side_weight: 0.3
loss: huber               # huber or mse
schedule: one_cycle       # one_cycle or plateau
learning_rate: 0.01
weight_decay: 0.05
batch_size: 64
passes: 5                 # random windows of each ECG in an epoch
epochs: 9
patience: 10              # stop after this many epochs without a better validation loss
