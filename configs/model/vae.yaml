# A convolutional β-VAE of median beats. It needs no BMI, and its scores are factor_1, factor_2, ...
_target_: deltabmi.models.ecg.vae.BeatVae

leads: [I, II, V1, V2, V3, V4, V5, V6]
factors: 32               # at most; β switches off those that the data do not need
channels: [48, 64, 96]
hidden: 256
whitening: 0.5            # 0 weighs errors in mV; towards 1, what the leads do not share counts as much as what they do

beta: 16                  # against a Gaussian likelihood with an SD of 20 µV at each sample
anneal: 0.3               # share of training over which β rises from 0
gain_sd: 0.15             # training beats and their leads are scaled at random by this much
mixing: 0.4               # and mixed with up to this share of another beat
learning_rate: 0.003
weight_decay: 0.01
batch_size: 64
epochs: 40
patience: 40              # the loss is lowest once the rate has fallen, so only a longer run stops early
