"""The last minutes of a worker's rows, and their movement and posture."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

import numpy as np

from harlab.apps.twin.source import Block, Rows, Source, joined
from harlab.dsp.timing import tidy
from harlab.errors import HarlabError
from harlab.io.description import Description
from harlab.io.tables.sensors import Samples
from harlab.io.tables.times import Instants
from harlab.io.tables.units import resolve_units
from harlab.kinematics.skeleton import Skeleton
from harlab.movement import rula
from harlab.movement.motion import RATE, Motion, motion_of
from harlab.recording import Attribute, Signal

ROWS_KEPT = 360.0
"""Seconds. Finished spans are measured on these rows."""
MOTION_KEPT = 90.0
_OVERLAP = 1.0
"""Seconds that are analysed again with the next rows, as filters see both ways."""
_SETTLED = 20.0
"""Seconds of signal, after which a skeleton's axes and unstated units are no longer looked for."""

Key = TypeVar("Key")


class Body:
    """`problem` says why the rows give no movement."""

    def __init__(
        self, source: Source, attributes: Mapping[str, Attribute], description: Description
    ) -> None:
        self._streams, self._attributes, self._description = source.streams, attributes, description
        self.axes, self._has_stated_axes = source.axes, source.axes is not None
        self._units = {name: signal.units for name, signal in source.streams.items()}
        self._rows: dict[str, deque[Rows]] = {name: deque() for name in source.streams}
        self.now = -math.inf
        self.analysed_until, self._settling_until = -math.inf, math.inf
        self.motion: Motion | None = None
        self.problem = ""

    def extend(self, block: Block) -> None:
        for name, (times, values) in block.items():
            self.now = max(self.now, times.max())
            self._rows[name].append((times, values))
        for pieces in self._rows.values():
            while pieces and pieces[0][0][-1] < self.now - ROWS_KEPT:
                pieces.popleft()

    def signals(self, start: float, end: float = math.inf) -> dict[str, Signal]:
        """Of the streams that have rows then."""
        signals = {}
        for name, kept in self._rows.items():
            if pieces := [*takewhile(lambda piece: piece[0].max() >= start, reversed(kept))]:
                times, values = tidy(*joined(pieces[::-1]))
                if (inside := (times >= start) & (times <= end)).sum() >= 2:
                    signal = replace(self._streams[name], units=self._units[name])
                    signals[name] = replace(signal, times=times[inside], values=values[inside])
        return signals

    def analyse(self) -> None:
        """Brings `motion` up to the newest rows."""
        seam = max(self.analysed_until - _OVERLAP, self.now - MOTION_KEPT)
        if is_settling := self.analysed_until < self._settling_until:
            seam = self.now - MOTION_KEPT
        signals, self.analysed_until = self.signals(seam - _OVERLAP), self.now
        if is_settling:
            self._settle(signals)
        try:
            is_known = self._has_stated_axes or not is_settling
            axes = self.axes if is_known else None
            motion = motion_of(self._with_units(signals), self._attributes, axes)
        except HarlabError as error:
            self.problem = "" if self.motion else f"No figure and no RULA: {error}"
            return
        if motion:
            self.problem, self._settling_until = "", min(self._settling_until, self._settles_at())
            self.axes = (motion.skeleton and motion.skeleton.axes) or self.axes
            self.motion = _spliced(self.motion or motion, motion, round(seam * RATE))

    def _settles_at(self) -> float:
        is_known = self._has_stated_axes and all(
            None not in self._units[name] or name.endswith(".quat") or signal.kind == "skeleton"
            for name, signal in self._streams.items()
        )
        return self.now + (0 if is_known else _SETTLED)

    def _settle(self, signals: Mapping[str, Signal]) -> None:
        for name, signal in signals.items():
            instants = Instants(signal.times, "elapsed")
            samples = Samples(instants, signal.values, signal.channels, self._streams[name].units)
            self._units[name] = resolve_units(name, samples, self._description.of_stream(name))

    def _with_units(self, signals: Mapping[str, Signal]) -> dict[str, Signal]:
        return {name: replace(signal, units=self._units[name]) for name, signal in signals.items()}

    def posture(self, assumptions: rula.Assumptions, repetitions: Sequence[slice]) -> dict | None:
        """RULA in the latest frame. None while the body is not seen."""
        if not (motion := self.motion) or not motion.skeleton:
            return None
        scored = rula.rula(motion.skeleton, motion.angles, assumptions, repetitions)
        latest = motion.frames(self.now - 0.3, self.now + 1)
        if not scored or not scored.scores[latest].any():
            return None
        frame = latest.start + int(np.flatnonzero(scored.scores[latest])[-1])
        level, parts = int(scored.scores[frame]), []
        for name, scores in scored.parts.items():
            part = name.removeprefix("left ").removeprefix("right ")
            is_seen = scores[frame] and not {part, f"{part} flexion"} & {*scored.missing}
            score = int(scores[frame]) if is_seen else None
            parts.append({"name": name, "score": score, "highest": rula.HIGHEST[part]})
        return {
            "level": level,
            "band": (band := rula.band_of(level)),
            "meaning": rula.MEANINGS[band],
            "parts": parts,
            "muscle_use": [part for part, is_used in scored.muscle_use.items() if is_used[frame]],
        }


def _spliced(earlier: Motion, later: Motion, seam: int) -> Motion:
    """`earlier` before the step `seam` of the grid, and `later` from there."""
    stop = later.grid.stop
    grid = range(
        max(min(earlier.grid.start, later.grid.start), stop - round(MOTION_KEPT * RATE)), stop
    )

    def both(before: Mapping[Key, np.ndarray], after: Mapping[Key, np.ndarray]) -> dict:
        arrays = {
            key: np.full((len(grid), *array.shape[1:]), np.nan, np.float32)
            for key, array in {**before, **after}.items()
        }
        for side, steps, first, last in (
            (
                before,
                earlier.grid,
                max(grid.start, earlier.grid.start),
                min(seam, earlier.grid.stop, stop),
            ),
            (after, later.grid, max(grid.start, later.grid.start, seam), stop),
        ):
            for key, array in side.items() if first < last else ():
                rows = array[first - steps.start : last - steps.start]
                arrays[key][first - grid.start : last - grid.start] = rows
        return arrays

    joints = both(
        *(motion.skeleton.joints if motion.skeleton else {} for motion in (earlier, later))
    )
    return replace(
        later,
        grid=grid,
        skeleton=Skeleton(grid, RATE, joints) if joints else None,
        curves=both(earlier.curves, later.curves),
        traces=both(earlier.traces, later.traces),
    )
