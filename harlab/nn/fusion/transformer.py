"""OpenMarcie's late fusion."""

from collections.abc import Sequence

from pydantic import PositiveInt
from torch import Tensor, nn

from harlab.nn.attention import transformer
from harlab.nn.fusion.tokens import TokenSequence


class TransformerFusion(nn.Module):
    """OpenMarcie's transformer over the streams' tokens (section 12.2), read at a class token."""

    def __init__(
        self,
        width: int,
        streams: int,
        layers: PositiveInt = 2,
        heads: PositiveInt = 4,
        feedforward: PositiveInt = 256,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.marked = TokenSequence(width, streams)
        self.blocks = transformer(width, layers, heads, feedforward, dropout)

    def forward(self, tokens: Sequence[Tensor], present: Tensor) -> Tensor:
        sequence, absent = self.marked(tokens, present)
        class_token = self.blocks(sequence, src_key_padding_mask=absent)[:, 0]
        return class_token.unflatten(0, present.shape[:2])
