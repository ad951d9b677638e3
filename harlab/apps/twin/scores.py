"""Each finished span's measures, score and advice, worked out beside the live analysis."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from harlab.apps.twin.activities import Activity
from harlab.errors import HarlabError
from harlab.kinematics.skeleton import Axes
from harlab.movement.body_parts import sensor_names, sensors_in
from harlab.movement.measures import measure
from harlab.movement.motion import motion_of
from harlab.movement.references import SPAN_COLUMNS, References, features_table
from harlab.movement.scoring import band_of, score_spans
from harlab.recording import Attribute, Signal, WornOn

LONGEST = 300.0
"""Seconds. The rows of a longer span are no longer kept when it ends."""
MARGIN = 2.0
"""Seconds of rows around a span, for the filters."""


class Finished(NamedTuple):
    activity: Activity
    signals: dict[str, Signal]
    axes: Axes | None
    counted: int
    """Its repetitions, as they were counted while it went on."""
    is_cut: bool
    """The signal was lost at its start or its end, so it may be only a part of the work."""


def assessed(
    span: Finished,
    body: Mapping[str, Attribute],
    references: References | None,
    excluded: Collection[str],
    worn_on: WornOn,
) -> dict[str, Any]:
    """As `skill` scores it. The references of the `excluded` subjects are not read."""
    label, start, end = span.activity[:3]
    row: dict[str, Any] = {"label": label, "start": start, "end": end, "score": None}
    row |= {"repetitions": None, "per_minute": None, "advice": [], "reason": ""}
    if end - start > LONGEST:
        reason = f"it is longer than {LONGEST / 60:g} minutes"
        return row | {"repetitions": span.counted or None, "reason": reason}
    try:
        measured = measure(motion := motion_of(span.signals, body, span.axes), start, end)
    except HarlabError:
        return row | {"reason": "the body was not seen"}
    if repetitions := measured.repetitions:
        row |= {"repetitions": repetitions.count, "per_minute": repetitions.per_minute}
    reason = measured.reason or "the signal was lost, so this may be only a part" * span.is_cut
    if not references or reason:
        return row | {"reason": reason}
    work = References(
        pd.DataFrame([("", "", start, end, label)], columns=SPAN_COLUMNS),
        pd.DataFrame([measured.measures]),
        features_table([(measured.feature_names, measured.features)]),
    )
    scores = score_spans(work, references, lambda _: excluded, best_only=False)
    if math.isnan(score := float(scores.spans.score[0])):
        return row | {"reason": scores.spans.note[0]}
    joints = motion.skeleton.joints if motion and motion.skeleton else ()
    sensors = sensor_names(sensors_in(span.signals, worn_on, joints), joints)
    advice = [difference.sentence(sensors) for difference in scores.span_differences[0]]
    return row | {"score": score, "band": band_of(score), "advice": advice}
