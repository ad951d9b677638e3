extends: late-fusion-tuned
model:
  fusion: {name: perceiver-io, latents: 8, size: 128}
