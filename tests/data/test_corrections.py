from dataclasses import replace

import numpy as np

from harlab.data.corrections import summary
from harlab.data.spec import Preparation, Spec
from harlab.data.tracks import track_of
from harlab.recording import Signal, Stream


def test_a_turn_holds_from_its_second_on_across_a_gap():
    times = np.r_[0:100, 5000:5100] / 10
    signal = Signal(times, np.tile([1.0, 2.0], (200, 1)), ("a", "b"), (None, None))
    track = track_of(Stream("s", None, lambda: signal), Preparation(rate=10))
    track = replace(track, turns=((505.0, np.array([[0, -1], [1, 0]])),))
    [rows] = track.blocks(Spec.of({"s": ["a", "b"]}, 10).inputs[0], None)
    assert (rows[:-100] == (1, 2)).all() and (rows[-100:] == (2, -1)).all()


def test_the_summary_groups_recordings_by_what_was_corrected():
    signal = Signal(np.arange(9.0), np.ones((9, 1)), ("a",), (None,))
    track = track_of(Stream("s", None, lambda: signal), Preparation(rate=1))
    tracks = [{"s": replace(track, notes=notes)} for notes in (("x", "y"), ("y",))]
    assert summary(["p/1", "p/2"], tracks) == "Corrected: s: y (all 2 recordings); s: x (p/1)."
    assert summary(["p/1"], [{"s": track}]) is None
