"""The largest differences from the references, as sentences with units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harlab.movement.measures import is_lateral, mirror
from harlab.movement.motion import UNITS

MAX_DIFFERENCES = 3
_MIN_Z = 1.5
"""A difference is reported from this many standard deviations of the references."""
_VERBS = {"flexion": "flexes", "abduction": "abducts", "rotation": "rotates", "side_bend": "bends"}


def in_words(part: str) -> str:
    return part.replace("_", " ")


def _unit_of(name: str) -> str:
    _, kind, stat = name.rsplit(".", 2)
    return "" if stat in ("sparc", "jerk") else UNITS.get(kind, "s")


def _in_units(value: float, unit: str) -> str:
    digits = 0 if unit.startswith("degrees") else 2 if abs(value) < 1 else 1
    return f"{value:.{digits}f} {unit}".strip()


def _joint_and_motion(angle: str) -> tuple[str, str]:
    motion = next((motion for motion in _VERBS if angle.endswith(motion)), "")
    return angle.removesuffix(f"_{motion}"), motion


def _sentence(name: str, value: float, reference: float) -> str:
    part, kind, stat = name.rsplit(".", 2)
    size, more = _in_units(abs(value - reference), _unit_of(name)), bool(value > reference)
    how = "more" if more else "less"
    if kind == "time":
        return f"takes {size} {'longer' if more else 'less'} than the reference"
    if stat == "sparc":
        return f"{in_words(part)} moves {how} smoothly (SPARC {value:.2f} against {reference:.2f})"
    if kind != "angle":
        verb = {"speed": "moves", "turning": "turns", "acceleration": "accelerates"}[kind]
        if kind != "acceleration":
            how = "faster" if more else "slower"
        return f"{in_words(part)} {verb} {size} {how} than the reference"
    if stat == "range":
        return f"{in_words(part)} ranges over {size} {how} than the reference"
    if stat == "mean" and is_lateral(name):
        how = f"further to the {'left' if more else 'right'}"
    joint, motion = _joint_and_motion(part)
    when = " at its peak" if stat == "peak" else ""
    return f"{in_words(joint)} {_VERBS[motion]} {size} {how} than the reference{when}"


def _min_deviation(name: str, mean: float) -> float:
    return 4.0 if _unit_of(name) == "degrees" else 0.15 * abs(mean) + 0.02


def mirror_rows(measures: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Swaps left and right in the rows where `rows` is True."""
    (order, signs), values = mirror(tuple(measures)), measures.to_numpy(float)
    flipped = np.where(np.asarray(rows)[:, None], values[:, order] * signs, values)
    return pd.DataFrame(flipped, measures.index, measures.columns)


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

    def differences(self, measures: pd.Series) -> list[str]:
        """At most one sentence for each joint, and one for each other kind of measure.

        They are ranked by z-score, and a difference in the direction of the poor spans counts more.
        """
        values = measures.reindex(self.mean.index).to_numpy(float)
        z = np.nan_to_num((values - self.mean.to_numpy()) / self._deviation.to_numpy())
        weight = np.abs(z) * (1 + (np.sign(z) * self._poor_z).clip(0, 1))
        sentences: dict[str, str] = {}
        for i in np.argsort(-weight):
            if abs(z[i]) >= _MIN_Z and len(sentences) < MAX_DIFFERENCES:
                name = self.mean.index[i]
                part, kind, stat = name.rsplit(".", 2)
                if kind == "angle":
                    topic = _joint_and_motion(part)[0]
                else:
                    topic = f"{kind} smoothness" if stat == "sparc" else kind
                sentences.setdefault(topic, _sentence(name, values[i], self.mean.iloc[i]))
        return list(sentences.values())


def unusual_peaks(
    measures: pd.DataFrame, reference_maxima: pd.DataFrame
) -> Iterator[tuple[int, str, float, str]]:
    """Peaks far above one worker's median in one activity, and above every good reference.

    Yields the row, the measure's name, its robust z-score, and a sentence.
    """
    for name in measures:
        if not name.endswith(".peak") or (peaks := measures[name].dropna()).size < 5:
            continue
        median, unit = peaks.median(), _unit_of(name)
        floor = 5.0 if unit == "degrees" else 0.25 * median + 0.5
        deviation = max(1.48 * (peaks - median).abs().median(), floor)
        limit = -np.inf
        if name in reference_maxima:
            limit = reference_maxima[name].reindex(peaks.index).fillna(-np.inf)
        part = in_words(name.rsplit(".", 2)[0])
        quantity = part if unit == "degrees" else f"{part} acceleration"
        for row, peak in peaks[(peaks > median + 5 * deviation) & (peaks > limit)].items():
            text = f"{quantity} reaches {_in_units(peak, unit)}; usually {_in_units(median, unit)}"
            yield row, name, (peak - median) / deviation, text
