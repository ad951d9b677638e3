"""Statistics for a model that has none: of release 0.2.0, or trained on a user's batches."""

from collections.abc import Mapping

import numpy as np

from harlab.data.sensor_stream import neutral_values, vectors_of
from harlab.data.spec import InputSpec, Spec, StreamStatistics, VectorStatistics
from harlab.dsp.scales import ONE_G, ONE_RADIAN_A_SECOND
from harlab.dsp.wear import LOUDEST_NOISE


def from_moments(spec: Spec, moments: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Spec:
    """Adds what each channel's training mean and deviation tell."""
    statistics = dict(spec.statistics)
    streams = [
        s for s in spec.inputs if s.kind == "sensor" and s.name in moments.keys() - statistics
    ]
    for stream in streams:
        mean, deviation = moments[stream.name]
        # An input stage marks a constant channel by this deviation.
        deviation = np.where(deviation == np.maximum(np.abs(mean), 1), 0, deviation)
        by_first, never_flat = {}, []
        for vector in vectors_of(stream):
            columns = list(vector.columns)
            never_flat += [stream.channels[column] for column in columns if deviation[column]]
            sizes = float(np.linalg.norm(mean[columns])), float(np.linalg.norm(deviation[columns]))
            unit, first = stream.units[columns[0]], stream.channels[columns[0]]
            if vector.quantity == "acceleration":
                by_first[first] = _acceleration_by_moments(stream, unit, *sizes)
            elif vector.quantity == "rotation":
                by_first[first] = _rotation_by_moments(unit, sizes[1])
        statistics[stream.name] = StreamStatistics(
            neutral=neutral_values(stream, mean.tolist()),
            never_flat=tuple(never_flat),
            assumes_noise=True,
            vectors=by_first,
        )
    return spec.model_copy(update={"statistics": statistics})


def _acceleration_by_moments(
    stream: InputSpec, unit: str | None, mean: float, deviation: float
) -> VectorStatistics:
    """With gravity, the root mean square is a little over 1 g. Without it, the mean is near 0."""
    length, nominal = np.hypot(mean, deviation), ONE_G.get(unit or "")
    scale = next((size for size in ONE_G.values() if 0.85 < length / size < 1.8), None)
    has_gravity = bool(scale and mean > 0.2 * length)
    if not has_gravity:
        is_filtered = stream.filters and stream.filters.gravity
        if not (nominal and mean < 0.1 * length < 0.07 * nominal) or is_filtered:
            return VectorStatistics()
        scale = nominal
    moves = deviation > 2 * LOUDEST_NOISE * (scale or 1)
    return VectorStatistics(
        scale=scale, has_gravity=has_gravity, longest_stillness=0 if moves else None
    )


def _rotation_by_moments(unit: str | None, deviation: float) -> VectorStatistics:
    """People turn at 0.15 to 6 rad/s, as a root mean square."""
    sizes = ONE_RADIAN_A_SECOND
    fitting = (sizes[u] for u in (unit, "rad/s", "deg/s") if u and u in sizes)
    return VectorStatistics(scale=next((s for s in fitting if 0.15 < deviation / s < 6), None))
