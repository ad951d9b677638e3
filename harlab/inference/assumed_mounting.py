"""The one check of the mounting for a network that keeps no density of its training motion.

That is one of release 0.2.0, or one trained on a user's own batches. Its means tell that a sensor
was worn another way, but not which way.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from harlab.data.signals import Part, Tracks
from harlab.data.spec import Spec
from harlab.data.worn_sensors import sensors_of
from harlab.dsp.motion_density import gravity_in, is_moving
from harlab.errors import listing
from harlab.models.task import Task
from harlab.recording import Recording

_LEAST_GRAVITY = 0.3
"""In g. A shorter mean points nowhere."""
_SUSPECT_DEGREES = 60
_LEAST_WINDOWS = 15


def doubts_on_mounting(
    model: Task, spec: Spec, recordings: Sequence[Recording], tracks: Sequence[Tracks]
) -> Iterator[str]:
    """By where gravity points during movement, since lying still turns it too."""
    for sensor in sensors_of(spec.inputs):
        stream, vector = sensor.acceleration
        statistics = spec.statistics[stream.name].vectors[sensor.acceleration.channels[0]]
        if not (statistics.has_gravity and (one_g := statistics.scale)):
            continue
        trained = model.network.stages()[stream.name].mean.cpu().numpy()[list(vector.columns)]
        if np.linalg.norm(trained) < _LEAST_GRAVITY * one_g:
            continue
        doubtful = []
        for recording, by_stream in zip(recordings, tracks, strict=True):
            if described := sensor.described(by_stream, Part(0, -np.inf, np.inf), [one_g]):
                descriptions = described[1].descriptions
                gravity = gravity_in(descriptions[is_moving(descriptions)])
                if len(gravity) >= _LEAST_WINDOWS and _is_far(gravity.mean(0), trained):
                    doubtful.append(recording)
        if doubtful:
            yield (
                f"In {stream.name}, gravity points another way than in training "
                f"({listing(doubtful, 3)}). If the sensor was worn differently, these labels are "
                "wrong. A model that `harlab fit` trains now corrects that."
            )


def _is_far(direction: np.ndarray, other: np.ndarray) -> bool:
    lengths = np.linalg.norm(direction) * np.linalg.norm(other)
    return bool(direction @ other < np.cos(np.radians(_SUSPECT_DEGREES)) * lengths)
