import errno
import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from samples import write, write_waves

import harlab
from harlab import HarlabError
from harlab.files import write_text
from harlab.training import run_folder

BRIEF = {"data.test": ["p3"], "data.epoch": 1, "trainer.max_epochs": 2, "data.batch_size": 32}
BRIEF |= {"model.paces": [1], "model.encoder.kernels": 20, "data.val": ["p2"]}


@pytest.fixture(scope="module")
def waves(tmp_path_factory):
    return write_waves(tmp_path_factory.mktemp("waves"))


@pytest.fixture(scope="module")
def finished(waves, tmp_path_factory):
    return harlab.fit(waves, overrides=BRIEF, out=tmp_path_factory.mktemp("run")).folder


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def fail_writes_of(monkeypatch, suffix):
    real = Path.open

    def opening(path, mode="r", *arguments, **keywords):
        if "w" in mode and path.suffix == suffix:
            raise OSError(errno.EFBIG, "File too large")
        return real(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", opening)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".ckpt", ".json"])
def test_a_model_stays_until_its_replacement_is_whole(
    finished, waves, tmp_path, monkeypatch, suffix
):
    run = shutil.copytree(finished, tmp_path / "run")
    write(run / "notes.txt", "mine")
    before = files_in(run)
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"too large.*run"):
        fail_writes_of(patch, suffix)
        harlab.finetune(run, waves, None, BRIEF, out=run, overwrite=True)
    assert files_in(run) == before
    if suffix == ".json":
        result = harlab.resume(run)
    else:
        result = harlab.finetune(run, waves, None, BRIEF, out=run, overwrite=True)
    assert result.folder == run
    assert {path.name for path in run.iterdir()} == {*run_folder.FILES, "notes.txt"}
    assert "transfer" in json.loads((run / "metrics.json").read_text())
    assert (run / "model.ckpt").read_bytes() != before["model.ckpt"]


@pytest.mark.slow
def test_scores_stay_until_their_replacement_is_whole(finished, waves, tmp_path, monkeypatch):
    harlab.evaluate(finished, waves, out=tmp_path)
    before = files_in(tmp_path)
    fail_writes_of(monkeypatch, ".json")
    with pytest.raises(OSError, match=r"metrics\.json"):
        harlab.evaluate(finished, waves, ["p1"], out=tmp_path, overwrite=True)
    assert (files_in(tmp_path), len([*tmp_path.iterdir()])) == (before, 3)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", run_folder.FILES)
def test_a_users_own_file_is_never_replaced(waves, tmp_path, name, overwrite):
    write(tmp_path / name, '{"data": {"window": 2}}')
    with pytest.raises(HarlabError, match=f"{name} is not a file of an earlier run") as refusal:
        harlab.fit(waves, out=tmp_path, overwrite=overwrite)
    assert "--overwrite" not in str(refusal.value)
    assert files_in(tmp_path) == {name: b'{"data": {"window": 2}}'}


@pytest.mark.parametrize(
    ("command", "name"), [("assess_skill", "spans.csv"), ("compare", "results.csv")]
)
def test_other_commands_keep_a_users_table_too(waves, tmp_path, command, name):
    write(tmp_path / name, "subject,recording,start,end\n")
    with pytest.raises(HarlabError, match=name):
        getattr(harlab, command)(waves, out=tmp_path)


def test_a_run_of_release_0_2_counts_as_harlabs_own():
    run_folder.check_replaceable(Path(__file__).parents[1] / "models/format1/stopped", True)


@pytest.mark.parametrize(
    "command",
    [
        lambda data, out: harlab.fit(data, out=out, overwrite=True),
        lambda data, out: harlab.resume(out),
        lambda data, out: harlab.compare(data, out=out),
        lambda data, out: harlab.evaluate("model", data, out=out),
    ],
)
def test_a_second_command_on_one_folder_is_refused(waves, tmp_path, command):
    with run_folder.locked(tmp_path), pytest.raises(HarlabError, match="Another harlab command"):
        command(waves, tmp_path)
    assert not [*tmp_path.iterdir()]


def test_a_run_that_ended_in_the_meantime_is_kept(tmp_path):
    run_folder.check_free(tmp_path, "data", False)
    run_folder.finish(tmp_path, "", {"task": "first", "notes": []})
    with pytest.raises(HarlabError, match="already holds"), run_folder.writing(tmp_path, "", False):
        pass


@pytest.mark.parametrize("inside", ["", "p1", "p1/r", "p1/.."])
@pytest.mark.parametrize("command", ["fit", "compare", "assess_skill"])
def test_the_data_folder_is_no_run_folder(waves, command, inside):
    with pytest.raises(HarlabError, match="holds the data"):
        getattr(harlab, command)(waves, out=waves / inside)


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    fail_writes_of(monkeypatch, ".txt")
    with pytest.raises(OSError) as failure:
        write_text(tmp_path / "a.txt", "text")
    assert failure.value.filename == str(tmp_path / "a.txt")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs a process to kill")
@pytest.mark.filterwarnings("ignore:This process")
def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    write(tmp_path / ".hidden", "mine")
    if not (child := os.fork()):
        os.fsync = lambda _: os._exit(9)
        with run_folder.writing(tmp_path, "", False):
            write_text(tmp_path / "config.yaml", "half")
    os.waitpid(child, 0)
    assert len([*tmp_path.iterdir()]) == 4
    with run_folder.writing(tmp_path, "", False) as (_, staging):
        write_text(staging / "report.html", "")
    assert {path.name for path in tmp_path.iterdir()} == {".hidden", "report.html"}


@pytest.mark.slow
def test_a_run_on_several_folders_records_them_and_resumes(waves, tmp_path):
    sites = [tmp_path / "north", tmp_path / "south"]
    for person, site in (("p1", 0), ("p2", 1), ("p3", 1)):
        shutil.copytree(waves / person, sites[site] / person)
    run = harlab.fit(sites, overrides=BRIEF, out=tmp_path / "run")
    record = yaml.safe_load((run.folder / "config.yaml").read_text())["run"]
    assert (record["data"], record["split"]["train"]) == (list(map(str, sites)), ["p1"])
    (run.folder / "metrics.json").unlink()
    assert harlab.resume(run.folder).metrics["confusion"] == run.metrics["confusion"]
