# SOS's classifier, and `harlab.HARTransformer`: acceleration alone, in windows of 300 samples with
# a step of 150.
data:
  channels: [acc]
  window: 10
  hop: 5
  rate: 30
  run: 1
  batch_size: 64 # with 8 accumulated, the paper's 512 in an eighth of the memory
  epoch: pass
  balance: 0
  refit: 0
  augment: null
model:
  features: raw
  encoder: har-transformer
  join_sensors: true
  context: none
  lr: 1.0e-3
  weight_decay: 0
  schedule: cosine
  patience: 5
  label_smoothing: 0
  votes: 0
  paces: [1]
  adapt: false
  switch_cost: 0
  unknown: false
trainer:
  max_epochs: 100
  accumulate_grad_batches: 8
  gradient_clip_val: null
