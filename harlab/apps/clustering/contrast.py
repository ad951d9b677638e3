"""Which signals set a cluster apart from a person's other clusters, and how."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harlab.apps.clustering.moments import Stretch
from harlab.data.signals import Tracks
from harlab.data.tracks import Track
from harlab.dsp.channels import triples, vectors
from harlab.dsp.scales import ONE_G
from harlab.report.traces import channels_to_draw

SIGNALS = 2
"""How many are drawn for a cluster."""
_MOST_STRETCHES, _SAMPLES = 100, 100
_LEAST_RATIO, _LEAST_DEGREES = 1.2, 5
_QUANTITIES = {"acceleration": "acceleration", "rotation": "rotation rate"}


class Plotted(NamedTuple):
    """The channels of a stream that share a plot. Without `channels`, those that stand for it."""

    stream: str
    name: str
    channels: tuple[str, ...] = ()
    unit: str | None = None
    is_acceleration: bool = False

    @property
    def title(self) -> str:
        return f"{self.stream} {self.name}"

    def columns(self, track: Track) -> list[int] | None:
        """None where the track lacks one."""
        has_all = set(self.channels) <= set(track.channels)
        return [track.channels.index(name) for name in self.channels] if has_all else None


class Contrast(NamedTuple):
    signal: Plotted
    how: dict[str, str]
    """In words, against each other cluster."""
    liveliest: str
    """The cluster in which the signal varies most."""


class _Measured(NamedTuple):
    level: np.ndarray
    """`[stretch, channel]`"""
    spread: np.ndarray
    """`[stretch]`"""


def _candidates(stream: str, track: Track) -> Iterator[Plotted]:
    """Of an IMU only acceleration and rotation, as a compass's reading names no activity."""

    def plotted(name: str, columns: Sequence[int], is_acceleration: bool = False) -> Plotted:
        channels = tuple(track.channels[column] for column in columns)
        return Plotted(stream, name, channels, track.units[columns[0]], is_acceleration)

    if track.kind == "skeleton":
        yield from (plotted(joint, columns) for joint, columns in triples(track.channels).items())
    elif track.kind != "sensor":
        names, _ = channels_to_draw(track, np.zeros((1, len(track.channels))))
        yield Plotted(stream, "in view" if track.kind == "objects" else names[0], unit="no unit")
    elif motions := [v for v in vectors(stream, track.channels) if v.quantity in _QUANTITIES]:
        measured = [(vector.sensor, vector.quantity) for vector in motions]
        for vector in motions:
            device = [word for word in vector.sensor.split("_") if word not in stream.casefold()]
            name = " ".join([*device, _QUANTITIES[vector.quantity]])
            if measured.count((vector.sensor, vector.quantity)) > 1:  # as with and without gravity
                name = track.channels[vector.columns[0]].removesuffix("x").strip("_")
            yield plotted(name, vector.columns, vector.quantity == "acceleration")
    else:
        yield from (plotted(name, [column]) for column, name in enumerate(track.channels))


def _measure(signal: Plotted, tracks: Sequence[Tracks], stretches: Sequence[Stretch]) -> _Measured:
    levels, spreads = [], []
    for recording, start, end, *_ in stretches[:: len(stretches) // _MOST_STRETCHES + 1]:
        track = tracks[recording].get(signal.stream)
        if not track or (columns := signal.columns(track)) is None:
            continue
        if not any(first <= (start + end) / 2 <= last for first, last in track.covered):
            continue
        rows = track.at(np.linspace(start, end, _SAMPLES), columns or [*range(len(track.channels))])
        rows = rows if columns else channels_to_draw(track, rows)[1]
        if np.isfinite(rows).all():
            levels.append(np.median(rows, 0))
            spreads.append(np.linalg.norm(rows - levels[-1], axis=1).mean())
    return _Measured(np.array(levels), np.array(spreads))


def _separation(inside: np.ndarray, outside: np.ndarray) -> float:
    """The share of the variance that lies between two groups, were they of one size: 0 to 1."""
    between = np.square(inside.mean(0) - outside.mean(0)).sum() / 4
    within = (inside.var(0) + outside.var(0)).sum() / 2
    return float(between / (between + within)) if between else 0.0


def _compared(signal: Plotted, inside: _Measured, outside: _Measured) -> tuple[float, str]:
    """How well the signal tells the two apart, and in what way."""
    floor = 0.01 * max(inside.spread.mean(), outside.spread.mean()) or 1.0
    log_spreads = [np.log(group.spread + floor) for group in (inside, outside)]
    by_movement, by_level = _separation(*log_spreads), _separation(inside.level, outside.level)
    here, elsewhere = np.median(inside.level, 0), np.median(outside.level, 0)
    ratio, ways = np.median(inside.spread + floor) / np.median(outside.spread + floor), []
    if max(ratio, 1 / ratio) >= _LEAST_RATIO:
        times = f"{ratio:.0%}" if ratio < 1 else f"{ratio:.{int(ratio < 10)}f} times"
        ways.append(f"varies {times} as much")
    if signal.is_acceleration and np.linalg.norm(here) > 2 * np.median(inside.spread):
        degrees = np.degrees(
            np.arctan2(np.linalg.norm(np.cross(here, elsewhere)), here @ elsewhere)
        )
        ways += [f"shows a tilt that differs by {degrees:.0f}°"] * int(degrees >= _LEAST_DEGREES)
    elif by_level > max(by_movement, 0.3):
        direction = "higher" if here[0] > elsewhere[0] else "lower"
        ways.append(f"is {direction}" if len(here) == 1 else "lies elsewhere")
    return max(by_movement, by_level), " and ".join(ways) or "differs little"


def _with_unit(signal: Plotted, measured: Mapping[str, _Measured]) -> Plotted:
    """An accelerometer's unit shows in the size of gravity."""
    levels = [level for group in measured.values() for level in group.level]
    if signal.unit or not (signal.is_acceleration and levels):
        return signal
    gravity = np.median(np.linalg.norm(levels, axis=1))
    units = (unit for unit, size in ONE_G.items() if abs(gravity / size - 1) < 0.2)
    return signal._replace(unit=next(units, None))


def most_similar(points: Mapping[str, np.ndarray]) -> dict[str, str]:
    """For each cluster, the other whose windows' `points` have the nearest mean."""
    means = {name: cloud.mean(0) for name, cloud in points.items()}
    return {
        name: min(others, key=lambda other: np.square(means[other] - means[name]).sum())
        for name in means
        if (others := [other for other in means if other != name])
    }


def contrasts(
    tracks: Sequence[Tracks], stretches: Mapping[str, Sequence[Stretch]], similar: Mapping[str, str]
) -> dict[str, list[Contrast]]:
    """By cluster, the signals that tell it best from the others. The `similar` one counts most,
    since that is the one it may be taken for."""
    first_tracks = {name: track for streams in tracks[::-1] for name, track in streams.items()}
    scored: dict[str, list[tuple[float, Contrast]]] = {cluster: [] for cluster in stretches}
    for signal in (one for pair in first_tracks.items() for one in _candidates(*pair)):
        measured = {name: _measure(signal, tracks, stretches[name]) for name in stretches}
        measured = {name: group for name, group in measured.items() if len(group.spread)}
        signal = _with_unit(signal, measured)
        spreads = {name: np.median(group.spread) for name, group in measured.items()}
        for cluster, inside in measured.items():
            against = {
                name: _compared(signal, inside, outside)
                for name, outside in measured.items()
                if name != cluster
            }
            scores = {name: score for name, (score, _) in against.items()}
            score = scores.get(similar.get(cluster, ""), 0) + sum(scores.values()) / len(measured)
            how = {name: words for name, (_, words) in against.items()}
            liveliest = max(spreads, key=spreads.__getitem__)
            scored[cluster].append((score, Contrast(signal, how, liveliest)))
    return {cluster: _best(candidates) for cluster, candidates in scored.items()}


def in_words(similar: str, apart: Sequence[Contrast]) -> str:
    """Against the liveliest cluster too: where that is walking, a tilt from it is a lean."""
    others = {similar: "most similar"}
    if apart:
        others.setdefault(apart[0].liveliest, "liveliest")
    sentences = [
        f"Against the {role} cluster, {other}: {'; '.join(ways)}."
        for other, role in others.items()
        if (ways := [f"{one.signal.title} {one.how[other]}" for one in apart if other in one.how])
    ]
    return " ".join(sentences)


def _best(scored: Sequence[tuple[float, Contrast]]) -> list[Contrast]:
    """Each stream's best signal comes before any stream's second, unless it is half as telling."""
    seen, ranked = set(), []
    for score, contrast in sorted(scored, key=lambda pair: -pair[0]):
        ranked.append((score / 2 if contrast.signal.stream in seen else score, contrast))
        seen.add(contrast.signal.stream)
    return [contrast for _, contrast in sorted(ranked, key=lambda pair: -pair[0])[:SIGNALS]]
