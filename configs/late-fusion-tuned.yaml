# The fusion of `late-fusion`, trained harlab's way: on `default`'s encoders, with its augmentation,
# schedule and decoding. The streams have no votes of their own, so the answer is the transformer's.
model:
  fusion: {name: transformer, dropout: 0}
  context: nearby
  stream_dropout: 0.45
  votes: 0
  experts: 0
  lr: 4.0e-3
