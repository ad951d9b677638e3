"""A simulated workshop, written as ordinary files. No real person was recorded."""

from pathlib import Path

import numpy as np
import pandas as pd

from harlab.simulation.media import write_sound, write_video
from harlab.simulation.motion import write_imus
from harlab.simulation.work import PAUSE, schedule


def write_workshop(
    folder: str | Path, workers: int = 5, seconds: float = 120, seed: int = 0
) -> list[str]:
    """Each worker has a different pace, strength and sensor mounting. Returns their names."""
    folder = Path(folder)
    names = [f"p{number:02}" for number in range(1, workers + 1)]
    description = "version: 1\nsimulated: true\nunlabelled: as-null\nsubjects:\n"
    for number, name in enumerate(names):
        (recording := folder / name / "monday").mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng([seed, number])
        pace = rng.uniform(0.8, 1.25)
        steps = schedule(seconds, pace, rng)
        write_imus(recording, steps, pace, rng)
        write_video(recording / "chest.mp4", steps, rng)
        write_sound(recording / "room.wav", steps, rng)
        spans = [
            (start, end, activity.name, activity.sentence)
            for start, end, activity in steps
            if activity is not PAUSE
        ]
        labels = pd.DataFrame(spans, columns=["start", "end", "label", "text"])
        labels.round(2).to_csv(recording / "labels.csv", index=False)
        description += f"  {name}: {{pace: {'brisk' if pace > 1 else 'steady'}}}\n"
    (folder / "dataset.yaml").write_text(description)
    return names
