"""The largest differences from the references, as sentences with units."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from harlab.kinematics.names import SIDES
from harlab.movement.measures import is_lateral, mirror
from harlab.movement.motion import UNITS

MAX_DIFFERENCES = 3
DURATION = "span.time.duration"
_MIN_Z = 1.5
"""A difference is reported from this many standard deviations of the references."""
_STILL_LIMB, _JUMPY = 0.3, 0.7
"""The weights of such differences in the ranking."""
_FASTEST_JOLT = 100.0
"""In m/s². No limb does more, so it is a tracker's jump."""
_MOTIONS = ("flexion", "abduction", "rotation", "side_bend")
_MOVEMENTS = {
    "shoulder_flexion": ("arm", "lifts forwards"),
    "shoulder_abduction": ("arm", "lifts sideways"),
    "shoulder_rotation": ("upper arm", "turns inwards"),
    "elbow_flexion": ("elbow", "bends"),
    "wrist_flexion": ("wrist", "bends"),
    "wrist_abduction": ("wrist", "bends sideways"),
    "hip_flexion": ("hip", "bends"),
    "hip_abduction": ("leg", "moves sideways"),
    "hip_rotation": ("thigh", "turns inwards"),
    "knee_flexion": ("knee", "bends"),
    "ankle_flexion": ("ankle", "bends"),
    "trunk_flexion": ("trunk", "leans forwards"),
    "trunk_side_bend": ("trunk", "leans sideways"),
    "trunk_rotation": ("trunk", "twists"),
    "neck_flexion": ("neck", "bends forwards"),
    "neck_side_bend": ("head", "tilts sideways"),
    "neck_rotation": ("head", "turns"),
}
"""By joint angle, what moves and how, as the angle grows."""


def in_words(part: str, sensors: Mapping[str, str] | None = None) -> str:
    """`sensors` is what `body_parts.sensor_names` gives."""
    return (sensors or {}).get(part) or part.replace("_", " ")


def movement_of(angle: str) -> tuple[str, str]:
    """`right_shoulder_flexion` gives `right arm` and `lifts forwards`."""
    joint_angle = angle.removeprefix("left_").removeprefix("right_")
    part, verb = _MOVEMENTS[joint_angle]
    return in_words(angle.removesuffix(joint_angle) + part), verb


def _unit_of(name: str) -> str:
    _, kind, stat = name.rsplit(".", 2)
    return "" if stat in ("sparc", "jerk") else UNITS.get(kind, "s")


def _in_units(value: float, unit: str) -> str:
    digits = 0 if unit.startswith("degrees") else 2 if abs(value) < 1 else 1
    return f"{value:.{digits}f} {unit}".replace(" degrees", "°")


def longer_by(seconds: float) -> str:
    return f"{_in_units(abs(seconds), 's')} {'longer' if seconds >= 0 else 'less'}"


def as_advice(sentences: Iterable[str]) -> str:
    return " ".join(f"{sentence}." for sentence in sentences)


class Difference(NamedTuple):
    measure: str
    value: float
    reference: float

    @property
    def topic(self) -> str:
        """The joint, or else the kind of measure."""
        part, kind, stat = self.measure.rsplit(".", 2)
        if kind == "angle":
            return next(part.removesuffix(f"_{m}") for m in _MOTIONS if part.endswith(m))
        return f"{kind} smoothness" if stat == "sparc" else kind

    def sentence(self, sensors: Mapping[str, str] | None = None) -> str:
        part, kind, stat = self.measure.rsplit(".", 2)
        unit, is_more = _unit_of(self.measure), self.value > self.reference
        how = "more" if is_more else "less"
        if kind == "time":
            return f"It takes {longer_by(self.value - self.reference)}"
        if stat == "sparc":
            return f"The {in_words(part, sensors)} moves {how} smoothly"
        if kind != "angle":
            verb = "turns" if kind == "turning" else "moves"
            pace = "faster" if is_more else "more slowly"
            how = f"{how} briskly" if kind == "acceleration" else pace
            value, reference = (_in_units(number, unit) for number in (self.value, self.reference))
            return f"The {in_words(part, sensors)} {verb} {how}: {value} against {reference}"
        (limb, verb), size = movement_of(part), _in_units(abs(self.value - self.reference), unit)
        if stat == "range":
            return f"The {limb} {verb.removesuffix(' inwards')} {size} {how}"
        if stat == "peak":
            return f"The {limb} {verb} {size} {how} at its furthest"
        if is_lateral(self.measure):
            verb = verb.removesuffix(" sideways")
            how = f"further to the {'left' if is_more else 'right'}"
        return f"The {limb} {verb} {size} {how} on average"


def _min_deviation(name: str, mean: float) -> float:
    return 4.0 if _unit_of(name) == "degrees" else 0.15 * abs(mean) + 0.02


def without_overhead_swings(measures: pd.DataFrame) -> pd.DataFrame:
    """Blanks a shoulder's flexion and abduction in the spans where either seems to pass 180°.

    The arm then went straight up, where a small movement trades one angle for the other.
    """
    values, names = measures.to_numpy(float, copy=True), measures.columns.tolist()
    for side in SIDES:
        prefixes = f"{side}_shoulder_flexion", f"{side}_shoulder_abduction"
        swings = [column for column, name in enumerate(names) if name.startswith(prefixes)]
        ranges = [column for column in swings if names[column].endswith(".range")]
        values[np.ix_((values[:, ranges] > 180).any(1), np.array(swings, int))] = np.nan
    return pd.DataFrame(values, measures.index, measures.columns)


def mirror_rows(measures: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Swaps left and right in the rows where `rows` is True."""
    (order, signs), values = mirror(tuple(measures.columns.tolist())), measures.to_numpy(float)
    flipped = np.where(np.asarray(rows)[:, None], values[:, order] * signs, values)
    return pd.DataFrame(flipped, measures.index, measures.columns)


def _speeds_behind(measure: str) -> list[str]:
    """The measures that tell how much the limb of a joint's `measure` moves."""
    side = next((f"{side}_" for side in SIDES if measure.startswith(f"{side}_")), "")
    joint = re.split("[._]", measure.removeprefix(side))[0]
    ends = {
        **dict.fromkeys(("shoulder", "elbow", "wrist"), (f"{side}wrist",)),
        **dict.fromkeys(("hip", "knee", "ankle"), (f"{side}ankle", "pelvis")),
        **dict.fromkeys(("trunk", "neck", "head", "pelvis", "centre"), ("head", "pelvis")),
    }
    return [f"{end}.speed.mean" for end in ends.get(joint, ())]


@cache
def _limb_ends(names: tuple[str, ...]) -> np.ndarray:
    """`[measure, measure]`: whether the second is among the speeds behind the first."""
    return np.reshape([np.isin(names, _speeds_behind(name)) for name in names], [len(names)] * 2)


class Norms:
    """The mean, deviation and maximum of each measure over one activity's good references."""

    def __init__(self, measures: pd.DataFrame, good: np.ndarray) -> None:
        self.maxima = measures[good].max()
        unreported = ("variability", "jerk", "acceleration.peak")
        measures = measures[[name for name in measures if not name.endswith(unreported)]]
        self.mean = measures[good].mean()
        floors = [_min_deviation(name, mean) for name, mean in self.mean.items()]
        self._deviation = np.hypot(measures[good].std().fillna(0), floors)
        self._poor_z = ((measures[~good].mean() - self.mean) / self._deviation).fillna(0).to_numpy()
        names = self.mean.index
        self._limb_ends = _limb_ends(tuple(names.tolist()))
        is_jumpy = names.str.contains(r"ankle_flexion|\.peak$")  # a tracker's glitch sets these
        self._steadiness = np.where(is_jumpy, _JUMPY, 1)

    def largest(self, measures: pd.Series) -> list[Difference]:
        """At most one difference for each topic.

        They are ranked by z-score. A difference in the direction of the poor spans counts more, and
        so does one in a limb that does the work.
        """
        values = measures.reindex(self.mean.index).to_numpy(float)
        z = np.nan_to_num((values - self.mean.to_numpy()) / self._deviation.to_numpy())
        weight = np.abs(z) * (1 + (np.sign(z) * self._poor_z).clip(0, 1))
        weight *= self._relevance(np.fmax(values, self.mean.to_numpy()))
        by_topic: dict[str, Difference] = {}
        for i in np.argsort(-weight):
            if abs(z[i]) >= _MIN_Z and len(by_topic) < MAX_DIFFERENCES:
                difference = Difference(self.mean.index[i], values[i], self.mean.iloc[i])
                by_topic.setdefault(difference.topic, difference)
        return list(by_topic.values())

    def _relevance(self, values: np.ndarray) -> np.ndarray:
        """By measure, from how fast its limb moves in `values`. A still limb shows mostly noise."""
        speeds = np.where(self._limb_ends, np.nan_to_num(values), 0).max(1, initial=0)
        shares = np.where(self._limb_ends.any(1), speeds / (speeds.max(initial=0) or 1), 1)
        return (_STILL_LIMB + (1 - _STILL_LIMB) * shares) * self._steadiness


def unusual_peaks(
    measures: pd.DataFrame, reference_maxima: pd.DataFrame, sensors: Mapping[str, str]
) -> Iterator[tuple[int, str, float, str]]:
    """Peaks far above one worker's median in one activity, and above every good reference.

    Yields the row, the measure's name, its robust z-score, and a sentence.
    """
    names = [name for name in measures.columns.tolist() if name.endswith(".peak")]
    limits = reference_maxima.reindex(measures.index, columns=names).to_numpy(float)
    for name, peaks, limit in zip(names, measures[names].to_numpy().T, limits.T, strict=True):
        part, unit, is_seen = name.rsplit(".", 2)[0], _unit_of(name), ~np.isnan(peaks)
        if is_seen.sum() < 5:
            continue
        if name.endswith("acceleration.peak") and part not in sensors:
            is_seen &= peaks < _FASTEST_JOLT
        if not is_seen.any():
            continue
        median = np.median(peaks[is_seen])
        floor = 5.0 if unit == "degrees" else 0.25 * median + 0.5
        deviation = max(1.48 * np.median(np.abs(peaks[is_seen] - median)), floor)
        if unit == "degrees":
            movement = "{} {} to".format(*movement_of(part))
        else:
            movement = f"{in_words(part, sensors)} jolts at"
        is_unusual = is_seen & (peaks > median + 5 * deviation) & ~(peaks <= limit)
        for row, peak in zip(measures.index[is_unusual], peaks[is_unusual], strict=True):
            text = f"The {movement} {_in_units(peak, unit)}; usually {_in_units(median, unit)}"
            yield row, name, (peak - median) / deviation, text
