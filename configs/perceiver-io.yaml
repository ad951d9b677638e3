# OpenMarcie's Perceiver IO (section 15), and `harlab.PerceiverIO`, with the sizes of the authors' code:
# 64 latents of size 256 read every step of every stream, in two rounds of four layers.
extends: late-fusion
model:
  encoder: {name: deepconvlstm, filters: 128, bidirectional: true, every_step: true, dropout: 0}
  media_encoder: {name: mlp, hidden: 256, tokens: 25, dropout: 0}
  fusion: {name: perceiver-io, rounds: 2, layers: 4, expansion: 4}
  width: 256
  weight_decay: 0.01
  schedule: cosine-restarts
trainer:
  gradient_clip_val: 1
