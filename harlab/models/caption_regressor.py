"""`CaptionRegressor`: OpenMarcie's captioner (section 12)."""

from harlab.models.captioner import Captioner


class CaptionRegressor(Captioner, recipe="late-fusion-caption"):
    """OpenMarcie's captioner (section 12).

    The network of `LateFusion` regresses the GTR-T5 embedding of each window's caption, and the
    nearest training caption is the answer.

    It takes the arguments of `Captioner`, with the defaults of `configs/late-fusion-caption.yaml`.
    """
