# DigitalUpSkilling's pipeline (its section 4), on single frames.
task: forest
data:
  rate: 50
  window: 0.02
  run: 256
  batch_size: 16384
model:
  quantities: [acceleration, magnitude, pitch_and_roll]
  most_rows: 50000
  gan_share: 0.5
  smote: true
  enn: true
  frame_split: true
  switch_cost: 0
