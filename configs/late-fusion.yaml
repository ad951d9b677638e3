# OpenMarcie's multimodal classifier (section 12): DeepConvLSTM, ViT-B/16 and EnCodec, joined by a
# transformer of width 128 with two layers, four heads and a feed-forward size of 256.
extends: deepconvlstm
data:
  video: {backbone: vit_base_patch16_224.augreg2_in21k_ft_in1k, motion: false}
  audio: {backbone: encodec}
model:
  fusion: transformer
