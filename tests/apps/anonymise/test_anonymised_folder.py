"""The originals stay, a stranger's files are safe, and a run goes on where one stopped."""

import shutil
import signal
import subprocess
import sys

import pytest
from samples import write, write_ramps

from harlab.apps.anonymise.folder import Copy
from harlab.apps.anonymise.run import anonymise
from harlab.datasets import open_dataset
from harlab.errors import HarlabError


def files_in(folder):
    paths = (
        path for path in folder.rglob("*") if path.is_file() and ".anonymise" not in path.parts
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def data(tmp_path):
    return write_ramps(tmp_path / "data", people=2, seconds=10)


def test_a_second_run_redoes_only_what_changed(data, tmp_path):
    originals, out = files_in(data), tmp_path / "out"
    assert anonymise(data, out).unchanged == 0
    assert files_in(data) == originals == files_in(out)
    write(data / "p1/r0/labels.csv", "start,end,label\n0,1,new\n")
    write(data / "p2/r0/clock.csv", "time,lat,lon\n0,1,2\n1,1,2\n")
    (data / "p2/r0/labels.csv").unlink()
    result = anonymise(data, out)
    assert (result.unchanged, list(result.left_out)) == (1, ["p2/r0/clock.csv"])
    assert result.without_original == ["p2/r0/labels.csv"]
    assert b"new" in files_in(out)["p1/r0/labels.csv"]
    assert "p2/r0/clock.csv" not in files_in(out)


def test_leaving_a_person_out_takes_them_from_an_earlier_copy(data, tmp_path):
    write(data / "dataset.yaml", "same_person: [[p1, p2]]\nsubjects: {p2: {height: 2}}")
    anonymise(data, out := tmp_path / "out")
    with pytest.raises(HarlabError, match="--leave-out p02 matches no file"):
        anonymise(data, out, leave_out=["p02"])
    anonymise(data, out, leave_out=["P2"])
    assert (open_dataset(out).subjects, (out / "p2").exists()) == (["p1"], False)
    assert "p2" not in (out / "dataset.yaml").read_text()


def test_one_recording_keeps_its_place_and_its_clocks(data, tmp_path):
    clocks = "{clocks: {clock: {offset: 3}}}"
    write(data / "dataset.yaml", f"recordings: {{p1/r0: {clocks}, p2/r0: {clocks}}}")
    [copy] = open_dataset(anonymise(data / "p2/r0", tmp_path / "out").out).recordings
    assert (str(copy), copy.streams["clock"].load().times[0]) == ("p2/r0", 3)


def test_links_are_not_followed(data, tmp_path):
    (data / "p3").symlink_to(data / "p1")
    (data / "p1/r0/other.csv").symlink_to(data / "p2/r0/clock.csv")
    result = anonymise(data, tmp_path / "out")
    assert (sorted(result.left_out), len(result.files)) == (["p1/r0/other.csv", "p3"], 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out data", "only reads"),
        ("--out link/copy", "only reads"),
        ("--out .", "holds the originals"),
        ("--out mine", "did not write: notes.txt"),
        ("--out mine/notes.txt", "is a file"),
        ("--out safe.MP4", "is a file's name"),
        ("--out safe.csv", "is a file's name"),
        ("--out out --page out/check.html", "would be shared"),
        ("--out out --page mine/notes.txt", "is not a page"),
    ],
)
def test_a_place_where_harm_could_be_done_is_refused(
    harlab_cli, data, monkeypatch, options, message
):
    monkeypatch.chdir(data.parent)
    write(data.parent / "mine/notes.txt", "mine")
    (data.parent / "link").symlink_to(data)
    before = sorted(data.parent.rglob("*"))
    status, _, messages = harlab_cli("anonymise", "data", *options.split())
    assert (status, message in messages, sorted(data.parent.rglob("*"))) == (1, True, before)


def test_a_file_that_someone_edited_in_the_copy_is_not_overwritten(data, tmp_path):
    anonymise(data, out := tmp_path / "out")
    (out / "p1/r0/clock.csv").touch()
    write(out / "p1/r0/labels.csv", "edited")
    with pytest.raises(HarlabError, match=r"were written: p1/r0/labels\.csv\. Move"):
        anonymise(data, out)
    (out / "p1/r0/labels.csv").unlink()
    assert anonymise(data, out).unchanged == 3


def test_two_runs_or_two_data_folders_do_not_share_a_copy(data, tmp_path):
    with Copy(out := tmp_path / "out", data).opened(), pytest.raises(HarlabError, match="Another"):
        anonymise(data, out)
    with pytest.raises(HarlabError, match="other data"):
        anonymise(write_ramps(tmp_path / "other", people=1, seconds=10), out)


KILLED = """
import os, signal, sys
from harlab.apps.anonymise import run
copy_whole = run.copy_data_file

def copy_half(path, file, *others):
    removed = copy_whole(path, file, *others)
    if path.parts[-3:] == ("p2", "r0", "clock.csv"):
        file.truncate(100)
        os.kill(os.getpid(), signal.SIGKILL)
    return removed

run.copy_data_file = copy_half
run.anonymise(*sys.argv[1:])
"""


@pytest.mark.slow
def test_a_killed_run_leaves_whole_files_and_goes_on(data, tmp_path):
    out = tmp_path / "out"
    assert subprocess.run([sys.executable, "-c", KILLED, data, out]).returncode == -signal.SIGKILL
    assert files_in(out) == {"p1/r0/clock.csv": files_in(data)["p1/r0/clock.csv"]}
    assert (out / ".anonymise/scratch/file").stat().st_size == 100
    assert (anonymise(data, out).unchanged, files_in(out)) == (1, files_in(data))
    assert not (out / ".anonymise/scratch/file").exists()


@pytest.mark.parametrize("pattern", ["JDoe", "jd*/r[01]", "?doe/"])
def test_what_was_left_out_stays_out_and_unnamed(data, tmp_path, pattern):
    (data / "p2").rename(data / "jdoe")
    anonymise(data, out := tmp_path / "out", leave_out=[pattern])
    write(data / "jdoe/r1/clock.csv", (data / "p1/r0/clock.csv").read_text())
    assert len(anonymise(data, out).left_out) == 3
    assert not (out / "jdoe").exists()
    assert not any(b"doe" in path.read_bytes().lower() for path in out.glob(".anonymise/*.json*"))
    shutil.rmtree(out)
    assert anonymise(data, out).left_out == {}
