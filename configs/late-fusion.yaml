# OpenMarcie's multimodal classifier (section 12), and `harlab.LateFusion`: DeepConvLSTM, ViT-B/16 and
# EnCodec under a transformer of width 128, with two layers, four heads and a feed-forward size of 256.
extends: deepconvlstm
data:
  video: {backbone: vit_base_patch16_224.augreg_in21k, motion: false}
  audio: {backbone: encodec}
model:
  fusion: transformer
