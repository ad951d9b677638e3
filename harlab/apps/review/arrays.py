"""Named arrays of any type in one cache entry, memory-mapped."""

from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np

from harlab.data.cache import Entry, Facts

REVISION = 1
"""Raise this with any change to what the page's cache entries hold."""
Arrays = Mapping[str, np.ndarray]


class CachedArrays:
    """`build` returns the facts and the arrays. It runs only where the entry is missing."""

    def __init__(self, key: object, build: Callable[[], tuple[Facts, Arrays]]) -> None:
        def write(file: BinaryIO) -> Facts:
            facts, arrays = build()
            places = {}
            for name, array in arrays.items():
                places[name] = (file.tell(), array.dtype.str, array.shape)
                file.write(np.ascontiguousarray(array).reshape(-1).data)
                file.write(bytes(8 - file.tell() % 8))
            return {"facts": facts, "places": places}

        self._entry = Entry(("review", REVISION, key), write)
        self.facts: Facts = self._entry.facts["facts"]

    def mapped(self) -> Arrays:
        """The pages that are read leave the process's memory again with these arrays."""
        content = self._entry.rows(1)
        return {
            name: np.ndarray(shape, dtype, content, offset)
            for name, (offset, dtype, shape) in self._entry.facts["places"].items()
        }
