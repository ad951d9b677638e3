# OpenMarcie's captioner (section 12), and `harlab.CaptionRegressor`: late fusion, with plain MSE on
# GTR-T5's embedding.
extends: late-fusion
task: captioner
model:
  text_encoder: sentence-transformers/gtr-t5-base
  whitening: 0
