# OpenMarcie's Perceiver IO (section 15): 64 latents of size 256 read every stream's tokens.
extends: late-fusion
model:
  fusion: perceiver-io
