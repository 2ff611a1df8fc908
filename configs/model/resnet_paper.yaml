# The network and preprocessing of Pastika et al. (2024). resnet.yaml explains the options.
_target_: deltabmi.models.ecg.resnet.ResNetRegressor

leads: [I, II, V1, V2, V3, V4, V5, V6]
rate: 400
band_hz: [0.5, 100]
band_last: false
mains_hz: [50, 60]        # the paper's site needed only 60

window_seconds: 10.24     # 4,000 samples, zero-padded to 4,096
windows: 1
members: 1
width: 1.0
depth: 1
channels: [64, 128, 196, 256, 320]
strides: [1, 4, 4, 4, 4]
kernel: 17
stem_kernel: 17
stem_rate: 400
stride_first: false
compand: false
spatial_ridge: false
head: flatten

dropout: 0.2
lead_dropout: 0.0
side_targets: []
side_weight: 0.0
loss: mse
schedule: plateau         # a tenth of the rate after 7 epochs without a gain
learning_rate: 0.001
weight_decay: 0.0
batch_size: 32
passes: 1
epochs: 70
patience: 35              # five such cuts take the rate below 1e-7
