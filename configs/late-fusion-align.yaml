# OpenMarcie's contrastive model (section 12), and `harlab.InfoNCEAligner`: each stream passes the
# transformer on its own.
extends: late-fusion
task: aligner
model:
  text_encoder: sentence-transformers/gtr-t5-base
  whitening: 0
