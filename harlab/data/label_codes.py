"""Channels that hold the label as a number. They are found by their values, not their names.

A code stays at one value for as long as its label lasts. A sensor's readings vary, however much
they say about the label.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from harlab.data.spec import InputSpec, Spec
from harlab.data.survey import Levels, survey_of
from harlab.errors import HarlabError, listing
from harlab.recording import Recording, Segment, Stream, label_key

TOLERANCE = 0.25
"""Seconds by which a code may change before or after its label."""
CODE_REMOVED = "is the label as a number, so it is left out"
_PROBES = (np.arange(20) + 0.5) / 20
_MOST_CHANGES_A_SPAN, _MOST_CHANGES_A_SECOND = 5, 0.4
"""A code of finer steps changes within a span too, but less often than a slow sensor."""
_FEWEST_EDGES = 4

Labelled = tuple[Recording, Sequence[Segment]]


def label_codes(
    labelled: Sequence[Labelled], name: str, reading: Callable[[Stream], Stream] = lambda same: same
) -> list[str]:
    """The channels of the table `name` that give away the labels of these recordings."""
    candidates: dict[str, list[tuple[Levels, Sequence[Segment]]]] = {}
    seconds = 0.0
    for recording, truth in labelled:
        if truth and name in recording.streams and not recording.source_subjects:
            seconds += _seconds(truth)
            for channel, levels in survey_of(reading(recording.streams[name])).levels.items():
                candidates.setdefault(channel, []).append((levels, truth))
    return [
        channel
        for channel, cases in sorted(candidates.items())
        if sum(_seconds(truth) for _, truth in cases) >= seconds / 2 and _is_code(cases)
    ]


def _codes_in(
    stream: InputSpec, labelled: Sequence[Labelled], real_channels: Collection[str]
) -> list[str]:
    codes = label_codes(labelled, stream.name, stream.reading) if stream.medium == "table" else []
    return [code for code in codes if code in stream.channels and code not in real_channels]


def without_codes(
    inputs: Sequence[InputSpec], labelled: Sequence[Labelled], real_channels: Collection[str]
) -> tuple[tuple[InputSpec, ...], list[str]]:
    """`inputs` without their codes, and a note for each stream that had one."""
    kept, notes = [], []
    for stream in inputs:
        units = dict(zip(stream.channels, stream.units, strict=True))
        if removed := _codes_in(stream, labelled, real_channels):
            notes.append(
                f"The column {listing(removed)} of {stream.name} {CODE_REMOVED}. "
                f"If a sensor measured it, pass --data.real_channels '[{', '.join(removed)}]'."
            )
        if units := {channel: unit for channel, unit in units.items() if channel not in removed}:
            update = {"channels": tuple(units), "units": tuple(units.values())}
            kept.append(stream.model_copy(update=update))
    if not kept:
        raise HarlabError(f"No channel is left to train on. {notes[0]}")
    return tuple(kept), notes


def unchecked_inputs(spec: Spec) -> list[InputSpec]:
    """Those whose training data was never searched for codes: 0.2.0's, or a user's own batches.

    For the others, a few held-out spans in which a switch follows the label prove nothing.
    """
    return [stream for stream in spec.inputs if stream.vocabulary == 1 or not spec.trained_on]


def refuse_codes(
    inputs: Iterable[InputSpec], labelled: Sequence[Labelled], real_channels: Collection[str]
) -> None:
    """A trained model cannot do without one of its channels."""
    for stream in inputs:
        if codes := _codes_in(stream, labelled, real_channels):
            raise HarlabError(
                f"The model reads the column {listing(codes)} of {stream.name}, which is the label "
                "as a number, so its score would be false. Train it again: `harlab fit` leaves "
                "that column out."
            )


def _seconds(truth: Sequence[Segment]) -> float:
    return sum(end - start for start, end, _ in truth)


def _is_code(cases: Sequence[tuple[Levels, Sequence[Segment]]]) -> bool:
    """Whether it tells the label, or a group of labels, or exactly when the label changes."""
    if len({value for levels, _ in cases for value in levels.values.tolist()}) < 2:
        return False
    tables, inner_changes, edge_changes, spans = [], 0, 0, 0
    for number, (levels, truth) in enumerate(cases):
        starts, ends = np.array([segment[:2] for segment in truth]).T
        margins = np.minimum(TOLERANCE, (ends - starts) / 4)
        low, high = starts + margins, ends - margins
        instants = low[:, None] + (high - low)[:, None] * _PROBES
        held = (np.searchsorted(levels.times, instants.ravel(), "right") - 1).clip(0)
        labels = ["\n".join(map(label_key, segment.labels)) for segment in truth]
        tables.append(
            (
                np.full(len(held), number),
                levels.values[held],
                np.repeat(np.array(labels, object), len(_PROBES)),
                np.repeat(ends - starts, len(_PROBES)),
            )
        )
        changes = levels.times[1:]
        inner_changes += int((changes.searchsorted(high) - changes.searchsorted(low)).sum())
        near = changes.searchsorted(low[1:]) - changes.searchsorted(high[:-1])
        edge_changes, spans = edge_changes + int((near > 0).sum()), spans + len(truth)
    seconds = sum(_seconds(truth) for _, truth in cases)
    if inner_changes > min(_MOST_CHANGES_A_SPAN * spans, _MOST_CHANGES_A_SECOND * seconds):
        return False
    if edge_changes >= max(_FEWEST_EDGES, 0.9 * (spans - len(cases)), 20 * inner_changes):
        return True
    columns = map(np.concatenate, zip(*tables, strict=True))
    probes = pd.DataFrame(
        dict(zip(("recording", "value", "label", "weight"), columns, strict=True))
    )
    return (
        _explained(probes, "label", "value") >= 0.9 or _explained(probes, "value", "label") >= 0.99
    )


def _explained(probes: pd.DataFrame, target: str, given: str) -> float:
    """Goodman and Kruskal's lambda: the share of wrong guesses of `target` that `given` prevents.

    A value that fills one recording and occurs in no other would explain anything, so it does not
    count as a right guess.
    """
    is_alone = probes.groupby("recording")[given].transform("nunique") == 1
    is_unique = probes.groupby(given)["recording"].transform("nunique") == 1
    counted = probes[~(is_alone & is_unique)]
    if counted.weight.sum() < probes.weight.sum() / 2:
        return 0.0
    total = counted.weight.sum()
    blind = counted.groupby(target).weight.sum().max()
    informed = counted.groupby([given, target]).weight.sum().groupby(level=0).max().sum()
    return float((informed - blind) / (total - blind)) if counted[target].nunique() > 1 else 0.0
