# OpenMarcie's AnyMAL-style captioner (section 15): sensor tokens prompt a frozen language model.
extends: caption-free
model:
  prompt: tokens
