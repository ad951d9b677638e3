# OpenMarcie's inertial model (section 12), and `harlab.DeepConvLSTM`: 1 s windows of 100 samples,
# each on its own, half a window apart.
data:
  rate: 100
  hop: 0.5
  run: 1
  batch_size: 128
  epoch: pass
  balance: 0
  refit: 0
  augment: null
model:
  features: raw
  encoder: deepconvlstm
  media_encoder: mlp
  stream_dropout: 0
  join_sensors: true
  context: none
  init: openmarcie
  lr: 1.0e-4
  weight_decay: 0
  schedule: plateau
  patience: 15
  label_smoothing: 0
  votes: 0
  experts: 0
  paces: [1]
  adapt: false
  switch_cost: 0
  unknown: false
trainer:
  max_epochs: 300
  gradient_clip_val: null
