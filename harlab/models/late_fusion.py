"""`LateFusion`: OpenMarcie's multimodal classifier (section 12)."""

from harlab.models.classifier import Classifier


class LateFusion(Classifier, recipe="late-fusion"):
    """OpenMarcie's multimodal classifier (section 12).

    A transformer joins the tokens of a DeepConvLSTM on the sensors, a frozen ViT-B/16 on video and
    a frozen EnCodec on sound, for each 1 s window on its own.

    It takes the arguments of `Classifier`, with the defaults of `configs/late-fusion.yaml`.
    `late-fusion-tuned` trains the same transformer harlab's way, on harlab's encoders.
    """
