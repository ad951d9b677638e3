# As `late-fusion-tuned`, with a Perceiver IO as the fusion: 8 latents of size 128, since `default`'s
# encoders give few tokens.
extends: late-fusion-tuned
model:
  fusion: {name: perceiver-io, latents: 8, size: 128, dropout: 0}
  lr: 3.0e-3
