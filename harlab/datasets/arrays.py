"""Examples that are cut already, as recordings in memory."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.ndimage import binary_opening

from harlab.dsp.timing import LONGEST_BRIDGED_GAP
from harlab.errors import HarlabError
from harlab.io.description import StreamDescription
from harlab.io.tables.sensors import Samples, evenly_spaced
from harlab.io.tables.table import split_header
from harlab.io.tables.units import kind_of, resolve_units
from harlab.recording import Dataset, Recording, Signal, Span, Stream, label_key


def dataset_of_arrays(
    X: ArrayLike,
    y: ArrayLike | None,
    groups: ArrayLike,
    rate: float,
    channels: Sequence[str] | None,
    stream: str,
) -> Dataset:
    """One recording for each example of `X`, `[example, sample, channel]`, named by its index."""
    examples = _examples(X)
    count, samples, width = examples.shape
    if not 0 < rate < np.inf:
        raise HarlabError(f"rate should be the samples a second, not {rate}.")
    names, stated_units = _channels(channels, examples.shape)
    people = _one_per_example("groups", groups, count)
    if None in people:
        raise HarlabError(f"groups has no person for example {people.index(None)}.")
    spellings = {label_key(str(person)): str(person) for person in reversed(people)}
    labels = [None] * count if y is None else _one_per_example("y", y, count)

    stream = stream.casefold()
    instants = evenly_spaced(samples, rate)
    rows = Samples(instants, examples.reshape(-1, width), names, stated_units)
    units, kind = resolve_units(stream, rows, StreamDescription()), kind_of(stream, names)

    def signal(index: int) -> Signal:
        values = _bridged(examples[index], rate)
        filled = ~np.isnan(values).all(1)
        return Signal(np.flatnonzero(filled) / rate, values[filled], names, units, kind)

    def spans(label: str | None) -> list[Span]:
        return [Span(0, samples / rate, {"label": label, "text": label})] if label else []

    recordings = [
        Recording(
            spellings[label_key(str(person))],
            str(index),
            {stream: Stream(stream, None, partial(signal, index))},
            partial(spans, label),
            None,
            lambda: None,
        )
        for index, (person, label) in enumerate(zip(people, labels, strict=True))
    ]
    return Dataset("arrays", tuple(recordings))


def _bridged(example: np.ndarray, rate: float) -> np.ndarray:
    """With its short gaps interpolated, so that a lost sample does not change its length."""
    if not (missing := np.isnan(example)).any():
        return example
    long_gaps = binary_opening(missing, np.ones((math.ceil(LONGEST_BRIDGED_GAP * rate), 1)))
    return np.where(long_gaps, np.nan, pd.DataFrame(example).interpolate(limit_area="inside"))


def _examples(X: ArrayLike) -> np.ndarray:
    try:
        examples = np.asarray(X, np.float32)
    except (TypeError, ValueError) as error:
        raise HarlabError(
            f"X should be numbers [example, sample, channel]; pad short examples with NaN. {error}"
        ) from None
    if examples.ndim != 3 or not examples.size or examples.shape[1] < 2:
        raise HarlabError(f"X should be [example, sample, channel], not {list(examples.shape)}.")
    if np.isinf(examples).any():
        examples = np.where(np.isinf(examples), np.nan, examples)
    if len(empty := np.argwhere(np.isnan(examples).all(1))):
        raise HarlabError(f"Example {empty[0, 0]} of X has no value in channel {empty[0, 1]}.")
    return examples


def _channels(
    channels: Sequence[str] | None, shape: tuple[int, ...]
) -> tuple[tuple[str, ...], tuple[str | None, ...]]:
    """Their tidy names, and the units that they state."""
    _, samples, width = shape
    if channels is None and width > samples:
        raise HarlabError(
            f"X has {samples} samples of {width} channels. If it is [example, channel, sample], "
            "pass X.transpose(0, 2, 1); if not, name the `channels`."
        )
    headers = [f"channel_{n:04}" for n in range(width)] if channels is None else list(channels)
    if len(headers) != width:
        hint = " Pass X.transpose(0, 2, 1)." if len(headers) == samples else ""
        raise HarlabError(
            f"X should be [example, sample, channel] with {len(headers)} channels, not "
            f"{list(shape)}.{hint}"
        )
    names, units = zip(*(split_header(str(header)) for header in headers), strict=True)
    if len(set(filter(None, names))) < width:
        raise HarlabError("Give each of the `channels` a name of its own.")
    return names, units


def _one_per_example(argument: str, values: ArrayLike, count: int) -> list[str | None]:
    """As text, in which 3.0 is `3`; None where a value is missing."""
    array = np.asarray(values, object)
    if array.shape not in ((count,), (count, 1)):
        raise HarlabError(
            f"{argument} should have one value for each of the {count} examples, not the shape "
            f"{list(array.shape)}."
        )
    return [None if pd.isna(value) else as_name(value) or None for value in array.ravel()]


def as_name(value: object) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return f"{value:.0f}" if whole else str(value).strip()
