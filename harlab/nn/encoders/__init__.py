"""Encoders, one per stream.

Each takes windows `[batch, window, sample, feature]` and their presence `[batch, window]`, and
gives tokens `[batch, window, token, width]`. Its `FIRST` lists the weights that are tied to the
input features, beginning with the layer that has a column for each. The others carry over to new
channels.
"""

from importlib import import_module
from pkgutil import iter_modules

from harlab.nn.encoders.base import ENCODERS

for _module in iter_modules(__path__):  # each registers its own encoders
    import_module(f"{__name__}.{_module.name}")

__all__ = ["ENCODERS"]
