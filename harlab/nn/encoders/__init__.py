"""Encoders, one per stream.

Each takes windows `[batch, window, sample, feature]` and their presence `[batch, window]`, and
gives tokens `[batch, window, token, width]`. Its `FIRST` lists the weights that are tied to the
input features, beginning with the layer that has a column for each. The others carry over to new
channels.
"""

from harlab.nn.encoders.adapter import Adapter
from harlab.nn.encoders.cnn import Cnn
from harlab.nn.encoders.papers import DeepConvLstm, HarTransformer, Mlp

ENCODERS = {
    "cnn": Cnn,
    "adapter": Adapter,
    "deepconvlstm": DeepConvLstm,
    "har-transformer": HarTransformer,
    "mlp": Mlp,
}
