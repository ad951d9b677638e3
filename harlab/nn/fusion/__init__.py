"""Fusion, across streams.

Each takes every stream's tokens `[batch, window, token, width]` and the streams' presence
`[batch, window, stream]`, and gives `[batch, window, width]`, finite even with nothing present.
"""

from harlab.nn.fusion.perceiver import PerceiverFusion
from harlab.nn.fusion.sum import Sum
from harlab.nn.fusion.transformer import TransformerFusion

FUSIONS = {"sum": Sum, "transformer": TransformerFusion, "perceiver-io": PerceiverFusion}
