# The network of `har-transformer`, trained harlab's way: with `default`'s 1 s windows of all channels,
# motion features, context across windows, augmentation, schedule and decoding.
model:
  encoder: {name: har-transformer, pool: 4, dropout: 0}
  lr: 2.0e-3
