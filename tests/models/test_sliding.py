"""However the work is divided, a model's outputs are the same."""

import threading

import numpy as np
import pytest
import torch
from samples import write

import harlab
from harlab.data.signals import Signals
from harlab.decoding import prototypes
from harlab.decoding.disk_rows import DiskRows
from harlab.models import sliding


@pytest.fixture(scope="module")
def clocks(tmp_path_factory):
    """Recordings, one with gaps, whose channel is their time; and a model for them."""
    folder, time = tmp_path_factory.mktemp("clocks"), np.arange(15_000) / 50
    kept = [time < 3, (time < 70.3) | (time > 75) & (time < 90) | (time > 200), time < 41]
    for person, rows in enumerate(kept):
        write(folder / f"p{person}/r/clock.csv", {"time": time[rows], "now": time[rows] + 0.001})
        write(folder / f"p{person}/r/labels.csv", f"start,end,label\n0,1,a\n1,{time[rows][-1]},b\n")
    torch.manual_seed(0)
    model = harlab.Classifier(width=16)
    model.build_for(harlab.WindowDataModule(folder, val=["p2"]))
    predictor, recordings = harlab.Predictor(model), harlab.open_dataset(folder).recordings
    return predictor, recordings, predictor.read(recordings, ["clock"])


def test_outputs_belong_to_the_centres_of_their_steps(clocks, monkeypatch):
    predictor, *inputs = clocks
    monkeypatch.setattr(sliding, "_SAMPLES_AT_ONCE", 3000)
    monkeypatch.setattr(predictor, "_forward", lambda inputs, _: inputs["clock"].mean(2))
    outputs = predictor.outputs(*inputs)[1]
    inner = np.any(
        [abs(outputs.centres - (a + b) / 2) < (b - a) / 2 - 2 for a, b in outputs.covered], 0
    )
    assert inner.sum() > 150
    np.testing.assert_allclose(outputs.values[inner, 0], outputs.centres[inner], atol=0.02)


def test_single_runs_and_embeddings_on_disk_change_nothing(clocks, monkeypatch):
    predictor, recordings, tracks = clocks
    monkeypatch.setattr(sliding, "_SAMPLES_AT_ONCE", 10**9)
    at_once = predictor.outputs(recordings, tracks)
    monkeypatch.setattr(sliding, "_SAMPLES_AT_ONCE", 1)
    monkeypatch.setattr(sliding, "_MOST_EMBEDDINGS_IN_MEMORY", 100)
    singly = predictor.outputs(recordings, tracks)
    assert [isinstance(out.embeddings, DiskRows) for out in singly.values()] == [False, True, False]
    for outputs, expected in zip(singly.values(), at_once.values(), strict=True):
        np.testing.assert_allclose(outputs.values, expected.values, atol=1e-4)
        np.testing.assert_allclose(outputs.embeddings[:], expected.embeddings, atol=1e-4)


def test_prototypes_are_the_same_from_disk_in_blocks(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    embeddings = random.normal(size=(1000, 8)).astype(np.float32)
    labels = [np.eye(3, dtype=bool)[embeddings[:, :3].argmax(1)]]
    monkeypatch.setattr(prototypes, "_MOST_FITTED", 400)
    expected = prototypes.evidence_for_classes([embeddings], labels)
    monkeypatch.setattr(prototypes, "_WINDOWS_AT_ONCE", 64)
    on_disk = DiskRows(tmp_path)
    for block in np.array_split(embeddings, 7):
        on_disk.append(block)
    np.testing.assert_allclose(
        prototypes.evidence_for_classes([on_disk], labels), expected, atol=1e-5
    )


def test_the_users_own_layer_is_called_from_one_thread(clocks, monkeypatch):
    class Watching(torch.nn.Identity):
        def forward(self, x):
            threads.add(threading.current_thread())
            return x

    predictor, *inputs = clocks
    threads, head = set(), predictor.model.head
    monkeypatch.setattr(sliding, "_SAMPLES_AT_ONCE", 3000)
    side_by_side = predictor.outputs(*inputs)[1]
    monkeypatch.setitem(predictor.model._modules, "head", torch.nn.Sequential(Watching(), head))
    np.testing.assert_allclose(predictor.outputs(*inputs)[1].values, side_by_side.values, atol=1e-5)
    assert threads == {threading.current_thread()}


def test_a_long_recording_is_not_joined_with_a_clip(clocks, monkeypatch):
    predictor, recordings, tracks = clocks
    joined = []

    def signals(chosen, *arguments, **options):
        joined.append([recording.subject for recording in chosen])
        return Signals(chosen, *arguments, **options)

    monkeypatch.setattr("harlab.inference.predictor._SECONDS_AT_ONCE", 100)
    monkeypatch.setattr("harlab.inference.predictor.Signals", signals)
    order = [0, 2, 1]  # 3 s, 41 s and 300 s
    predictor.outputs([recordings[i] for i in order], [tracks[i] for i in order])
    assert joined == [["p0", "p2"], ["p1"]]
