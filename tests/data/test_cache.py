import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from samples import recording_of, write

from harlab import WindowDataModule
from harlab.data.cache import Entry, cache_folder, write_rows
from harlab.data.raw_seconds import raw_seconds
from harlab.data.spec import DataRequirements, Preparation
from harlab.data.tracks import track_of


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))


def three_rows(file):
    write_rows(file, np.arange(6).reshape(3, 2))
    return {}


def test_runs_at_once_build_an_entry_once():
    builds = []

    def slowly(file):
        builds.append(1)
        time.sleep(0.1)
        return three_rows(file)

    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda _: Entry("key", slowly).rows(2).sum(), range(4)))
    assert (sums, builds) == ([15] * 4, [1])


def test_a_failed_build_leaves_nothing_behind():
    def full_disk(file):
        three_rows(file)
        raise OSError("no space left")

    with pytest.raises(OSError, match="no space"):
        Entry("key", full_disk)
    assert [p for p in cache_folder().rglob("*") if p.is_file() and p.suffix != ".lock"] == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs a process to kill")
@pytest.mark.filterwarnings("ignore:This process")
def test_a_build_that_was_killed_is_neither_used_nor_waited_for():
    def killed(file):
        write_rows(file, np.ones((9, 2)))
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            Entry("key", killed)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    Entry("another key", three_rows)
    assert not [*cache_folder().glob("scratch/*")]
    assert Entry("key", three_rows).rows(2).tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("damage", ["delete", "truncate"])
def test_a_cache_damaged_in_the_middle_of_a_run_is_rebuilt(damage):
    entry = Entry("key", three_rows)
    if damage == "delete":
        shutil.rmtree(cache_folder())
    else:
        entry.path.write_bytes(entry.path.read_bytes()[4:])
    assert entry.rows(2).tolist() == [[0, 1], [2, 3], [4, 5]]


def test_a_changed_file_or_description_is_read_again(tmp_path):
    def first_row(value, description=None):
        files = {"a.csv": f"time,a\n1,{value}\n2,{value}\n"}
        track = track_of(
            recording_of(tmp_path / "data", files, description).streams["a"],
            Preparation(rate=1),
            surveyed=True,
        )
        return track.first / track.rate, track.entry.rows(1)[0, 0]

    assert first_row(1) == (1, 1)
    assert first_row(2) == (1, 2)
    assert first_row(2, "recordings: {p1/r1: {clocks: {a: {offset: 4}}}}") == (5, 2)


@pytest.mark.parametrize("causal", [False, True])
def test_a_day_without_signal_costs_nothing_and_moves_no_sample(tmp_path, causal):
    time = np.arange(3000) / 50
    for person in (1, 2):
        times = np.append(time, time + 86_400 * person)
        write(tmp_path / f"data/p{person}/r/a.csv", {"time": times, "now": times % 1000})
        labels = f"start,end,label\n0,60,a\n{86_400 * person},{86_400 * person + 60},b\n"
        write(tmp_path / f"data/p{person}/r/labels.csv", labels)
    data = WindowDataModule(tmp_path / "data", val=["p2"], run=4, batch_size=40)
    data.prepare(DataRequirements(causal=causal))
    assert sum(path.stat().st_size for path in cache_folder().rglob("*")) < 500_000
    assert data.moments["a"][0].item() == pytest.approx(230, abs=0.5)
    batches = list(data.windows_of(data.split.val))
    assert len(batches) <= 4
    seconds = torch.cat([batch.ids[batch.target >= 0][:, 1] for batch in batches]) % 1000
    middles = torch.cat([batch.inputs["a"][batch.target >= 0][:, 24, 0] for batch in batches])
    assert seconds.tolist() == [*range(60), *range(800, 860)]
    torch.testing.assert_close(middles, seconds + 0.5, atol=0.25 if causal else 0.01, rtol=0)


def test_a_short_table_is_not_cached_and_gives_the_same_track(tmp_path):
    table = {"time": np.arange(200) / 50, "acc_x": np.random.default_rng(0).normal(size=200)}
    stream = recording_of(tmp_path / "data", {"a.csv": table}).streams["a"]
    direct, seconds = track_of(stream, Preparation(rate=48)), raw_seconds(stream).seconds
    assert not cache_folder().exists()
    assert seconds.samples.ravel().tolist() == [50] * 4
    cached = track_of(stream, Preparation(rate=48), surveyed=True)
    assert not cached.in_memory
    np.testing.assert_array_equal(direct.rows(0, 999), cached.rows(0, 999))


def test_a_short_file_of_a_long_time_is_cached(tmp_path):
    table = {"time": np.arange(600), "temperature": np.arange(600) % 7}
    stream = recording_of(tmp_path / "data", {"a.csv": table}).streams["a"]
    assert not track_of(stream, Preparation(rate=48)).in_memory
