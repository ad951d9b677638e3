"""A model over whole stretches of signal: runs that overlap, at several paces, blended."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor

from harlab.data.augment import Augmenter
from harlab.data.signals import Part, Signals, Tracks, WindowSequences, covered_by
from harlab.decoding.outputs import Outputs
from harlab.dsp.faults import within
from harlab.dsp.timing import grid_range
from harlab.models.recogniser import Recogniser
from harlab.nn.modes import evaluating

_CAUSAL_RUN = 48
_SAMPLES_AT_ONCE = 25_000

Forward = Callable[[Mapping[str, Tensor], Mapping[str, Tensor]], Tensor]
_Curve = tuple[np.ndarray, np.ndarray]
"""The centres of windows, in seconds, and their outputs."""


def slide(
    model: Recogniser,
    signals: Signals,
    tracks: Sequence[Tracks],
    parts: Sequence[Part],
    forward: Forward | None = None,
) -> list[Outputs]:
    """For each part, which must have signal. `forward` takes the place of the model's own."""
    paces, hop = model.settings.paces, model.spec.hop
    usual = min(paces, key=lambda pace: abs(np.log(pace)))
    of_person = np.array([next(iter(tracks[part.recording].values())).pace for part in parts])
    widths: dict[str, int] = {}

    def in_detail(inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        """At the usual pace alone, the further outputs follow the values."""
        details = model.in_detail(inputs, present)
        widths.update({name: tensor.shape[-1] for name, tensor in details.items()})
        return torch.cat(list(details.values()), -1)

    by_pace = [
        _curves(model, signals, parts, pace * of_person, forward or at_pace)
        for pace in paces
        for at_pace in [in_detail if pace == usual else model]
    ]
    outputs = []
    for part, *curves in zip(parts, *by_pace, strict=True):
        covered = within(covered_by(tracks[part.recording]), [part[1:]])
        steps = np.unique(np.concatenate([grid_range(*stretch, 1 / hop) for stretch in covered]))
        on_grid = [_at(curve, (steps + 0.5) * hop) for curve in curves]
        columns = np.hsplit(on_grid[paces.index(usual)], np.cumsum([*widths.values()], dtype=int))
        values = np.mean([rows[:, : widths.get("values")] for rows in on_grid], 0)
        further = dict(zip(list(widths)[1:], columns[1:], strict=False))
        outputs.append(Outputs(steps, values, hop, covered, (), **further))
    return outputs


def _at(curve: _Curve, times: np.ndarray) -> np.ndarray:
    centres, values = curve
    place = np.interp(times, centres, np.arange(len(centres)))
    before, after = values[np.floor(place).astype(int)], values[np.ceil(place).astype(int)]
    return before + (place % 1).astype(np.float32)[:, None] * (after - before)


def _curves(
    model: Recogniser, signals: Signals, parts: Sequence[Part], paces: np.ndarray, forward: Forward
) -> list[_Curve]:
    """Slide runs over each part played at its pace, and blend them where they overlap."""
    spec, reach = model.spec, model.reach
    length, blend = spec.run, np.hanning(spec.run + 2)[1:-1]
    if reach is not None:
        length = reach + _CAUSAL_RUN  # only a window with its whole past counts
        blend = np.repeat([0.0, 1.0], [reach, _CAUSAL_RUN])
    owners, firsts = [], []
    for place, (part, step) in enumerate(zip(parts, spec.hop * paces, strict=True)):
        grid = grid_range(part.start, part.end, 1 / step)
        spare = len(grid) - length
        offsets = [*range(0, spare, max(1, length // 2)), spare] if spare > 0 else [spare // 2]
        if reach is not None:
            offsets = [first - reach for first in range(0, len(grid), _CAUSAL_RUN)]
        owners += [place] * len(offsets)
        firsts += [grid.start + first for first in offsets]
    owner, index = np.array(owners)[:, None], np.array(firsts)[:, None] + np.arange(length)
    starts = ((index + 0.5) * spec.hop - spec.window / 2) * paces[owner]
    runs = WindowSequences.inside(np.array(parts)[owner], starts, paces[owner])
    weights = signals.any_present(runs) * blend

    # A window's key sorts by part, then by time.
    keys, window = np.unique(owner * 2**40 + index + 2**39, return_inverse=True)
    samples = length * max(stream.samples(spec.window) for stream in spec.inputs)
    useful, augmenter, totals = np.flatnonzero(weights.any(1)), Augmenter(spec.inputs), None
    count = min(len(useful), len(useful) * samples // _SAMPLES_AT_ONCE + 1)
    for batch in np.array_split(useful, count):
        chosen = runs.take(batch)
        plan = signals.locate(chosen), signals.presence(chosen)
        located, present = move_data_to_device(plan, model.device)
        with torch.no_grad(), evaluating(model):
            inputs = augmenter.at_pace(signals.gather(located), chosen.pace)
            values = forward(inputs, present).float().cpu().numpy()
        if totals is None:
            totals = np.zeros((len(keys), values.shape[-1]), np.float32)
        for run, run_values in zip(batch, values, strict=True):
            totals[window[run]] += run_values * weights[run, :, None]

    assert totals is not None
    sums = np.bincount(window.ravel(), weights.ravel())
    keys, means = keys[sums > 0], totals[sums > 0] / sums[sums > 0, None].astype(np.float32)
    edges = np.searchsorted(keys, np.arange(1, len(parts)) * 2**40)
    centres = (keys % 2**40 - 2**39 + 0.5) * spec.hop * paces[keys // 2**40]
    return list(zip(np.split(centres, edges), np.split(means, edges), strict=True))
