# The network of `deepconvlstm`, trained harlab's way: with `default`'s motion features, context across
# windows, augmentation, schedule and decoding. An LSTM learns sooner from 24 steps than from 100.
data:
  rate: 24
model:
  encoder: deepconvlstm
