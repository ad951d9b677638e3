"""Whatever would make a score false is removed or refused."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import swings, write, write_waves

import harlab
from harlab import HarlabError, WindowDataModule
from harlab.data.people import known_people

RATE, SECONDS, CLASSES = 25, 120, np.array(["lift", "carry", "rest", "sort"])
TIME = np.arange(RATE * SECONDS) / RATE
BRIEF = {"data.epoch": 1, "trainer.max_epochs": 1, "data.batch_size": 32, "model.paces": [1]}


def write_person(folder, seed, column=None):
    """Noise under labels that change every 6 s. `column` makes a channel from each row's class."""
    random = np.random.default_rng(seed)
    order = random.integers(1, 4, SECONDS // 6).cumsum() % 4
    table = pd.DataFrame(random.normal(0, 0.05, (len(TIME), 3)) + [0, 0, 1])
    table = table.set_axis(["acc_x", "acc_y", "acc_z"], axis=1).round(4)
    if column:
        table["extra"] = column(order.repeat(6 * RATE), random)
    write(folder / "wrist.csv", {"time": TIME, **table})
    starts = np.arange(0, SECONDS, 6)
    write(folder / "labels.csv", {"start": starts, "end": starts + 6, "label": CLASSES[order]})


def write_people(root, column=None, people=4):
    for number in range(1, people + 1):
        write_person(root / f"p{number}/day", number, column)
    return root


def ready(root, **settings):
    module = WindowDataModule(root, **{"test": ["p4"], "val": ["p3"], **settings})
    module.setup()
    return module


def switch(label, random):
    """A tool's trigger, which is pressed a little late, and let go now and then."""
    return (label == 0) * (np.roll(label, 12) == 0) * (random.random(SECONDS).repeat(RATE) > 0.1)


@pytest.mark.parametrize(
    "column",
    [
        lambda label, _: label,
        lambda label, _: np.array([0.5, -3.25, 8100, 17])[label],
        lambda label, _: np.roll(label, 10),
        lambda label, _: 1 * (label == 2),
        lambda label, _: 10 * label + (TIME % 6 > 3),
        lambda label, random: random.permutation(4)[label],
        lambda label, _: np.cumsum(np.diff(label, prepend=0) != 0),
        lambda label, _: np.where(np.arange(len(label)) % RATE == 0, label, np.nan),
    ],
    ids=["index", "any", "late", "one-hot", "finer", "by-person", "span-number", "sparse"],
)
def test_a_labels_code_is_left_out_and_named(tmp_path, column):
    module = ready(write_people(tmp_path, column))
    assert module.spec.inputs[0].channels == ("acc_x", "acc_y", "acc_z")
    assert "column extra of wrist" in module.notes[0]


@pytest.mark.parametrize(
    "column",
    [
        lambda label, random: label + random.normal(0, 0.01, len(label)),
        lambda label, random: 100 * label + random.integers(0, 3, len(label)),
        lambda label, random: 70 + 10 * label + random.integers(0, 9, SECONDS).repeat(RATE),
        lambda label, random: np.full(len(label), random.integers(100)),
        lambda label, _: 100 - TIME // 25,
        switch,
    ],
    ids=["clean", "counts", "pulse", "constant", "battery", "switch"],
)
def test_a_real_sensor_stays_however_much_it_tells(tmp_path, column):
    module = ready(write_people(tmp_path, column))
    assert ("extra" in module.spec.inputs[0].channels, module.notes) == (True, [])


def test_a_code_is_found_in_clips_and_arrays_too():
    X, y, groups = swings()
    X[..., 5] = y[:, None] + 7
    module = WindowDataModule.from_arrays(X, y, groups, rate=50, channels=[*"abcdef"])
    module.setup()
    assert module.spec.inputs[0].channels == (*"abcde",)


def test_a_stream_of_nothing_but_the_code_is_left_out(tmp_path):
    for path in write_people(tmp_path, lambda label, _: label).rglob("wrist.csv"):
        table = pd.read_csv(path)
        table[["time", "extra"]].to_csv(path.with_name("machine.csv"), index=False)
        table.drop(columns="extra").to_csv(path, index=False)
    assert ready(tmp_path).spec.streams == ["wrist"]
    with pytest.raises(HarlabError, match="No channel is left"):
        ready(tmp_path, streams=["machine"])


@pytest.mark.slow
def test_a_model_that_reads_a_code_is_scored_only_on_the_users_word(harlab_cli, tmp_path):
    coded = write_people(tmp_path / "coded", lambda label, _: label)
    settings = BRIEF | {"data.test": ["p4"]}
    run = harlab.fit(coded, overrides=settings, out=tmp_path / "a")
    assert "--data.real_channels '[extra]'" in " ".join(run.metrics["notes"])
    options = ["--data.real_channels", "[extra]", "--data.epoch", 1, "--trainer.max_epochs", 1]
    assert harlab_cli("fit", coded, "--test", "p4", "--out", tmp_path / "b", *options)[0] == 0
    assert "extra" in harlab.load(tmp_path / "b").spec.inputs[0].channels
    assert harlab.evaluate(tmp_path / "b", coded, out=tmp_path / "c").metrics["split"] == "test"

    contents = torch.load(tmp_path / "b/model.ckpt")
    spec = contents["hyper_parameters"]["spec"]
    del spec["real_channels"], spec["inputs"][0]["vocabulary"]  # as release 0.2.0 wrote it
    torch.save(contents, tmp_path / "old.ckpt")
    with pytest.raises(HarlabError, match="reads the column extra of wrist"):
        harlab.evaluate(tmp_path / "old.ckpt", coded)


def in_other_units(table):
    table = table.iloc[:, ::-1] * [9.80665, 9.80665, 9.80665, 1]
    return table.round(3).assign(time=table.time + 0.5)


@pytest.mark.parametrize("copy", ["p3", "p4"])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table[1111:1411].assign(time=TIME[:300]),
        lambda table: table.round(3),
        in_other_units,
    ],
    ids=["whole", "excerpt", "rounded", "converted"],
)
def test_a_held_out_copy_is_refused_with_its_files(tmp_path, change, copy):
    table = change(pd.read_csv(write_people(tmp_path) / "p1/day/wrist.csv"))
    (tmp_path / copy / "day/wrist.csv").unlink()
    table.to_csv(tmp_path / copy / "day/wrist.tsv", sep="\t", index=False)
    write(tmp_path / copy / "day/labels.csv", "start,end,label\n0,6,lift\n6,11,rest\n")
    (tmp_path / copy / "day").rename(tmp_path / copy / "other")
    files = rf"{copy}.other.wrist\.tsv holds samples of \S+p1.day.wrist\.csv"
    with pytest.raises(HarlabError, match=files) as refusal:
        ready(tmp_path)
    write(tmp_path / "dataset.yaml", str(refusal.value).split("`")[1])
    module = ready(tmp_path)
    assert module.subjects_of(module.split.train) == ["p2"]


def test_people_who_move_alike_are_no_copies(tmp_path):
    for number in range(1, 5):
        write_person(folder := tmp_path / f"p{number}/day", number)
        waves = {"a": number * np.sin(7 * TIME + number), "clock": TIME % 7, "b": TIME // 6 % 2}
        write(folder / "wrist.csv", {"time": TIME, **waves})
    ready(tmp_path)


def test_compare_refuses_a_copy_before_any_fold_is_trained(tmp_path):
    data = write_people(tmp_path / "data")
    shutil.copytree(data / "p4", data / "p5")
    with pytest.raises(HarlabError, match="holds samples of"):
        harlab.compare(data, folds="person", out=tmp_path / "table")
    assert not (tmp_path / "table").exists()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = write_people(tmp_path_factory.mktemp("people"))
    settings = BRIEF | {"data.test": ["p4"], "data.rate": 20}
    return data, harlab.fit(data, overrides=settings, out=tmp_path_factory.mktemp("run")).folder


@pytest.mark.slow
def test_a_training_persons_second_day_is_no_test_unless_the_id_is_anothers(
    harlab_cli, trained, tmp_path
):
    write_person((data := tmp_path / "data") / "P1/tuesday", 11)
    metrics = harlab.evaluate(trained[1], data).metrics
    assert (metrics["split"], "--new-people P1" in metrics["notes"][-1]) == ("training", True)
    assert harlab.evaluate(trained[1], data, new_people=["P1"]).metrics["split"] == "test"

    for number in (7, 8):
        write_person(data / f"p{number}/day", number)
    assert [*harlab.evaluate(trained[1], data).metrics["per_subject"]] == ["p7", "p8"]
    tuning = ["finetune", trained[1], data, "--test", "P1", "--data.epoch", 1]
    tuning += ["--trainer.max_epochs", 1]
    status, _, err = harlab_cli(*tuning)
    assert (status, "--new-people P1" in err) == (1, True)
    assert harlab_cli(*tuning, "--new-people", "P1")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("rows", [slice(None), slice(1000, 1600)])
def test_a_renamed_folder_is_never_a_new_person(trained, tmp_path, rows):
    copy = shutil.copytree(trained[0] / "p1/day", tmp_path / "anna/monday")
    pd.read_csv(copy / "wrist.csv")[rows].to_csv(copy / "wrist.csv", index=False)
    metrics = harlab.evaluate(trained[1], tmp_path, new_people=["anna"]).metrics
    assert metrics["split"] == "training"
    assert "anna (the recordings of p1)" in metrics["notes"][-1]


@pytest.mark.slow
def test_a_model_of_another_rate_knows_its_sources_people(trained, tmp_path):
    data = shutil.copytree(trained[0], tmp_path / "data")
    (data / "p1").rename(data / "anna")
    with pytest.raises(HarlabError, match="trained on anna"):
        harlab.finetune(trained[1], data, None, BRIEF | {"data.test": ["anna"], "data.rate": 30})


def test_a_checkpoint_of_release_0_2_knows_its_people(tmp_path):
    spec = harlab.load(Path(__file__).parents[1] / "models/format1/classifier.ckpt").spec
    person, data = min(spec.trained_on), write_waves(tmp_path)

    def known(subject, *new_people):
        return known_people(harlab.open_dataset(data), spec, [subject], ["wrist"], new_people)

    assert known(person)
    assert known(person, person)
    shutil.copytree(data / person / "r", data / "bob/renamed")
    assert known("bob")
    shutil.rmtree(data / "bob")
    (data / person).rename(data / "anna")
    assert known("anna") == {"anna": f"the recordings of {person}"}


@pytest.mark.parametrize(
    ("start", "old", "refused"),
    [("", "siting", True), ("", "CARRY", False), ("p1", "cary", True), ("p1", "weld", False)],
)
def test_a_misspelt_rename_is_refused(tmp_path, start, old, refused):
    write(write_people(tmp_path, people=3) / "dataset.yaml", f"rename: {{{old}: rest}}")
    module = WindowDataModule(tmp_path / start)
    if refused:
        with pytest.raises(HarlabError, match=f"rename: Unknown label '{old}'"):
            module.setup()
    else:
        module.setup()


def test_labels_in_minutes_are_questioned_and_both_answers_work(tmp_path):
    for path in write_people(tmp_path).rglob("labels.csv"):
        table = pd.read_csv(path)
        table.assign(start=table.start / 60, end=table.end / 60).to_csv(path, index=False)
    with pytest.raises(HarlabError, match="in minutes") as refusal:
        ready(tmp_path)
    minutes, seconds = str(refusal.value).split("`")[1::2]
    write(tmp_path / "dataset.yaml", minutes)
    assert ready(tmp_path).truth[0][-1].end == pytest.approx(SECONDS)
    write(tmp_path / "dataset.yaml", seconds)
    assert ready(tmp_path, window=0.1).truth[0][-1].end == pytest.approx(SECONDS / 60)


def test_a_few_labelled_seconds_of_a_recording_are_not_minutes(tmp_path):
    write(write_people(tmp_path) / "p1/day/labels.csv", "start,end,label\n0,4,lift\n4,9,rest\n")
    ready(tmp_path)


def test_a_unit_that_is_wrong_for_one_person_is_corrected(tmp_path):
    table = pd.read_csv(path := write_people(tmp_path) / "p4/day/wrist.csv")
    (table * [1, 9.81, 9.81, 9.81]).to_csv(path, index=False)
    write(tmp_path / "dataset.yaml", "streams: {wrist: {units: {acc: g}}}")
    [batch] = ready(tmp_path).test_dataloader()
    assert batch.inputs["wrist"][..., 2].mean().item() == pytest.approx(1, abs=0.02)


def test_each_of_several_folders_has_its_rename_checked(tmp_path):
    write_people(tmp_path / "north")
    write_person(tmp_path / "south/p5/day", 5)
    write(tmp_path / "south/dataset.yaml", "rename: {weld: rest}")
    with pytest.raises(HarlabError, match="Unknown label 'weld'"):
        ready([tmp_path / "north", tmp_path / "south"])
