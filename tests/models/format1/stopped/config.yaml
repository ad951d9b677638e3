task: classifier
data:
  streams:
  - wrist
  channels: []
  label_column: null
  concurrent: auto
  exclude_labels: []
  test:
  - p3
  val:
  - p2
  synthetic: []
  labelled: []
  train_until: null
  window: 1.0
  hop: null
  rate: 12.0
  filters: null
  video:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
    frames: 3
    motion: true
  audio:
    backbone: log-mel
  run: 4
  batch_size: 16
  epoch: 4
  balance: 0.5
  refit: 0.6
  augment:
    rotation: 30.0
    pace: 1.4
    amplitude: 0.2
    noise: 0.03
    splice: 0.1
    shift: true
  seed: 0
synthesis:
  generator: null
  order: rs
  unit: row
  amount: 1.0
  people: null
  epochs: null
model:
  features: motion
  encoder:
    name: cnn
    filters:
    - 4
    kernels: 0
  media_encoder:
    name: adapter
  stream_encoders: {}
  stream_dropout: 0.3
  join_sensors: false
  fusion:
    name: sum
  context:
    name: none
  width: 8
  init: torch
  lr: 0.02
  weight_decay: 0.05
  schedule: plateau
  patience: 8
  tuning: full
  inherited_lr: 0.3
  paces:
  - 1.0
  adapt: true
  switch_cost: 2.0
  votes: 0.25
  experts: 0.8
  label_smoothing: 0.1
trainer:
  max_epochs: 6
  max_steps: -1
  max_time: null
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: auto
  compile: auto
  gradient_clip_val: 1.0
  accumulate_grad_batches: 1
  limit_train_batches: null
  limit_val_batches: null
  deterministic: null
  enable_progress_bar: true
run:
  name: default
  data: waves
  dataset: null
  wandb: null
  seed: 0
  split:
    train:
    - p1
    val:
    - p2
    test:
    - p3
  blocks: {}
  transfer: []
  notes: []
