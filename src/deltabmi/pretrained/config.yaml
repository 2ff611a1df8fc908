data:
  _target_: deltabmi.cohort.sources.ptbxl.Ptbxl
  rate: 100
  require_bmi: true
model:
  _target_: deltabmi.models.ecg.resnet.ResNetRegressor
  leads:
  - I
  - II
  - V1
  - V2
  - V3
  - V4
  - V5
  - V6
  rate: 100
  band_hz:
  - 1.5
  - 40
  band_last: true
  mains_hz:
  - 50
  - 60
  window_seconds: 0.96
  windows: 20
  members: 5
  width: 1.0
  depth: 1
  channels:
  - 48
  - 48
  - 48
  - 64
  strides:
  - 2
  - 2
  - 2
  - 2
  kernel: 3
  stem_kernel: 1
  stem_rate: 100
  stride_first: true
  compand: true
  spatial_ridge: true
  head: mean
  dropout: 0.0
  lead_dropout: 0.25
  side_targets:
  - age
  - sex
  - height
  - weight
  side_weight: 0.3
  loss: huber
  schedule: one_cycle
  learning_rate: 0.01
  weight_decay: 0.05
  batch_size: 64
  passes: 5
  epochs: 9
  patience: 10
trainer:
  device: auto
  precision: float32
  threads: null
  max_minutes: null
  devices: 1
  nodes: 1
  compile: false
logger:
  mode: disabled
  project: deltabmi
  entity: null
  group: null
  tags: []
  weights: false
cache:
  workers: null
  max_unusable: 0.2
seed: 0
overwrite: false
target: bmi
with: {}
folds: null
