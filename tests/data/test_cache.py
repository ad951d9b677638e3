import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import recording_of

from harlab.data.cache import Entry, cache_folder, write_rows
from harlab.data.spec import Preparation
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
            recording_of(tmp_path / "data", files, description).streams["a"], Preparation(rate=1)
        )
        return track.first / track.rate, track.entry.rows(1)[0, 0]

    assert first_row(1) == (1, 1)
    assert first_row(2) == (1, 2)
    assert first_row(2, "recordings: {p1/r1: {clocks: {a: {offset: 4}}}}") == (5, 2)
