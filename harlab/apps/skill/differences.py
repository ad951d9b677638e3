"""The differences from the reference that count most, in words with units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harlab.apps.skill.measures import mirror
from harlab.apps.skill.motion import UNITS

MOST = 3
_NOTABLE = 1.5
"""Standard deviations of the reference."""
_VERBS = {"flexion": "flexes", "abduction": "abducts", "rotation": "rotates", "side_bend": "bends"}


def spoken(part: str) -> str:
    return part.replace("_", " ")


def unit_of(name: str) -> str:
    _, kind, stat = name.rsplit(".", 2)
    return "" if stat in ("sparc", "jerk") else UNITS.get(kind, "s")


def in_units(value: float, unit: str) -> str:
    digits = 0 if unit.startswith("degrees") else 2 if abs(value) < 1 else 1
    return f"{value:.{digits}f} {unit}".strip()


def _joint(part: str) -> tuple[str, str]:
    motion = next((own for own in _VERBS if part.endswith(own)), "")
    return part.removesuffix(f"_{motion}"), motion


def sentence(name: str, value: float, reference: float) -> str:
    part, kind, stat = name.rsplit(".", 2)
    size, more = in_units(abs(value - reference), unit_of(name)), bool(value > reference)
    if kind == "time":
        return f"takes {size} {'longer' if more else 'less'} than the reference"
    if stat == "sparc":
        figures = f"SPARC {value:.2f} against {reference:.2f}"
        return f"{spoken(part)} moves {'more' if more else 'less'} smoothly ({figures})"
    if kind != "angle":
        verb = {"speed": "moves", "turning": "turns", "acceleration": "accelerates"}[kind]
        words = ("less", "more") if kind == "acceleration" else ("slower", "faster")
        return f"{spoken(part)} {verb} {size} {words[more]} than the reference"
    (joint, motion), how = _joint(part), "more" if more else "less"
    if stat == "range":
        return f"{spoken(part)} ranges over {size} {how} than the reference"
    if stat == "mean" and mirror((name,))[1][0] < 0:
        how = f"further to the {'left' if more else 'right'}"
    return f"{spoken(joint)} {_VERBS[motion]} {size} {how} than the reference" + " at its peak" * (
        stat == "peak"
    )


def _least_spread(name: str, mean: float) -> float:
    return 4.0 if unit_of(name) == "degrees" else 0.15 * abs(mean) + 0.02


def as_seen_from(figures: pd.DataFrame, mirrored: np.ndarray) -> pd.DataFrame:
    """With the rows that `mirrored` marks done with the other side."""
    (order, signs), values = mirror(tuple(figures)), figures.to_numpy(float)
    flipped = np.where(np.asarray(mirrored)[:, None], values[:, order] * signs, values)
    return pd.DataFrame(flipped, figures.index, figures.columns)


class Norms:
    """The references' figures for one activity, on the side that a span was done with."""

    def __init__(self, figures: pd.DataFrame, good: np.ndarray) -> None:
        spoken_of = [
            n for n in figures if not n.endswith(("variability", "jerk", "acceleration.peak"))
        ]
        own = figures[spoken_of]
        self.mean, self.largest = own[good].mean(), figures[good].max()
        floors = [_least_spread(name, mean) for name, mean in self.mean.items()]
        self._spread = np.hypot(own[good].std().fillna(0), floors)
        self._fault = ((own[~good].mean() - self.mean) / self._spread).fillna(0).to_numpy()

    def differences(self, figures: pd.Series) -> list[str]:
        """One for each joint and each other kind. One towards the poor spans counts more."""
        values = figures.reindex(self.mean.index).to_numpy(float)
        z = np.nan_to_num((values - self.mean.to_numpy()) / self._spread.to_numpy())
        weight = np.abs(z) * (1 + (np.sign(z) * self._fault).clip(0, 1))
        found: dict[str, str] = {}
        for place in np.argsort(-weight):
            if abs(z[place]) >= _NOTABLE and len(found) < MOST:
                name = self.mean.index[place]
                part, kind, _ = name.rsplit(".", 2)
                part = _joint(part)[0] if kind == "angle" else kind + name.endswith("sparc") * "s"
                found.setdefault(part, sentence(name, values[place], self.mean.iloc[place]))
        return list(found.values())


def unusual(figures: pd.DataFrame, largest: pd.DataFrame) -> Iterator[tuple[int, str, float, str]]:
    """Peaks far beyond the worker's own in one activity, and beyond any of the references'.

    Yields the row, the figure, how far out it is, and the words.
    """
    for name in [own for own in figures if own.endswith(".peak")]:
        if (own := figures[name].dropna()).size < 5:
            continue
        usual, angle = own.median(), unit_of(name) == "degrees"
        spread = max(1.48 * (own - usual).abs().median(), 5.0 if angle else 0.25 * usual + 0.5)
        seen = largest[name].reindex(own.index).fillna(-np.inf) if name in largest else -np.inf
        for row, value in own[(own > usual + 5 * spread) & (own > seen)].items():
            what = spoken(name.rsplit(".", 2)[0]) + " acceleration" * (not angle)
            reached, normal = (in_units(x, unit_of(name)) for x in (value, usual))
            yield row, name, (value - usual) / spread, f"{what} reaches {reached}; usually {normal}"
