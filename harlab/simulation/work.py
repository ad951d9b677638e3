"""The simulated work cycle.

No stream tells every activity apart. Sanding and polishing differ only in sound, fetching parts
and fetching tools only in the picture, and the quiet jobs at the bench only in movement.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Activity:
    name: str
    seconds: float
    tilt: tuple[float, float]
    """The forearm's pitch and roll, in degrees."""
    stroke_rate: float
    """In Hz."""
    axis: int
    """The axis about which the forearm swings."""
    swing: float
    """The amplitude of a stroke, in degrees."""
    stoop: float = 0.0
    """The trunk's forward lean, in degrees."""
    noise_pitch: float = 0.0
    """The pitch of the tool's noise, in Hz; 0 for none."""
    carries: str | None = None

    @property
    def sentence(self) -> str:
        verb, _, rest = self.name.partition(" ")
        return f"The worker is {verb.removesuffix('e')}ing {rest or 'the workpiece'}."

    @property
    def walking(self) -> bool:
        return self.carries is not None


Step = tuple[float, float, Activity]

# Each line is one station of the cycle, at which a worker does one of its activities.
CYCLE = (
    (
        Activity("fetch parts", 6, (-70, 0), 0.9, 1, 22, carries="crate"),
        Activity("fetch tools", 6, (-70, 0), 0.9, 1, 22, carries="tool"),
    ),
    (Activity("tighten", 6, (-15, 70), 1.5, 2, 12, stoop=20),),
    (
        Activity("sand", 7, (-20, 5), 2.4, 2, 7, stoop=25, noise_pitch=2600),
        Activity("polish", 7, (-20, 5), 2.4, 2, 7, stoop=25, noise_pitch=500),
    ),
    (Activity("drive screws", 6, (-25, 50), 1.3, 0, 35, stoop=15),),
)
PAUSE = Activity("null", 5, (-60, 10), 0.3, 0, 2)


def schedule(seconds: float, pace: float, rng: np.random.Generator) -> list[Step]:
    steps, now = [], 0.0
    turns = rng.integers(2, size=len(CYCLE))
    while now < seconds:
        turns += 1
        for station, turn in zip(CYCLE, turns, strict=True):
            activity = station[turn % len(station)]
            for step in (activity, PAUSE) if rng.random() < 0.3 else (activity,):
                end = min(seconds, now + step.seconds / pace * rng.uniform(0.7, 1.3))
                if end > now:
                    steps.append((now, end, step))
                now = end
    return steps
