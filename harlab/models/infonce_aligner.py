"""`InfoNCEAligner`: OpenMarcie's contrastive model (section 12)."""

from harlab.models.aligner import Aligner


class InfoNCEAligner(Aligner, recipe="late-fusion-align"):
    """OpenMarcie's contrastive model (section 12).

    Each stream passes the network of `LateFusion` on its own. InfoNCE draws a window's streams,
    and the GTR-T5 embedding of its caption, together in one space.

    It takes the arguments of `Aligner`, with the defaults of `configs/late-fusion-align.yaml`.
    """
