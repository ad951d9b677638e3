import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import harlab

pytestmark = pytest.mark.slow
BRIEF = {"data.test": ["p05"], "data.epoch": 1, "trainer.max_epochs": 1}
STILL = BRIEF | {"model.lr": 1e-12, "model.tuning": "head", "data.refit": 0}


def weights(folder):
    return torch.load(folder / "model.ckpt")["state_dict"]


@pytest.fixture
def site(workshop, tmp_path):
    """A copy of the workshop, and a function that rewrites one of its tables for everyone."""
    folder = shutil.copytree(workshop, tmp_path / "site")

    def rewrite(name, change, new_name=None):
        for path in folder.rglob(name):
            table = change(pd.read_csv(path))
            path.unlink()
            table.to_csv(path.with_name(new_name or name), index=False)
        return folder

    return rewrite


def test_other_units_and_rates_are_converted_to_the_models(harlab_cli, run, site, tmp_path):
    def in_si_units(table):
        table = table.set_index("timestamp")
        table = table.reindex(np.arange(table.index[0], table.index[-1], 10), method="nearest")
        table.iloc[:, :3] *= 9.80665
        return (
            table.rename(columns=lambda name: name.replace("(g)", "(m/s^2)"))
            .iloc[:, ::-1]
            .reset_index()
        )

    words = [word for key, value in STILL.items() for word in (f"--{key}", value)]
    data = site("wrist.csv", in_si_units)
    _, _, err = harlab_cli("finetune", run, data, *words, "--out", tmp_path / "new")
    assert "read at 48 Hz; acc_z, acc_y, acc_x from m/s^2 to g" in err
    before, after = (
        pd.read_csv(folder / "timeline.csv").label for folder in (run, tmp_path / "new")
    )
    assert before.equals(after)


def test_classes_keep_their_rows_by_name(run, site, tmp_path):
    names = {"sand": "SAND", "tighten": "assemble"}
    data = site("labels.csv", lambda table: table.replace({"label": names}))
    new = harlab.finetune(run, data, overrides=STILL, out=tmp_path / "new")
    before, after = (
        dict(zip(map(str.lower, predictor.spec.classes), predictor.model.head.weight, strict=True))
        for predictor in map(harlab.load, (run, new.folder))
    )
    for name in ("sand", "null", "drive screws"):
        torch.testing.assert_close(after[name], before[name])
    assert not any(torch.allclose(after["assemble"], row) for row in before.values())
    assert {"Classes new: assemble.", "Classes dropped: tighten."} <= set(new.metrics["transfer"])


def test_a_few_minutes_without_every_class_lose_none(run, site, tmp_path):
    data = site("labels.csv", lambda table: table[table.label != "sand"])
    new = harlab.finetune(run, data, overrides=BRIEF, out=tmp_path / "new")
    assert harlab.load(new.folder).spec.classes == harlab.load(run).spec.classes


def test_channels_match_by_name_and_a_new_stream_starts_afresh(run, site, tmp_path):
    site("waist.csv", lambda table: table, "ankle.csv")
    data = site("wrist.csv", lambda table: table.iloc[:, :4].assign(a_temperature=table.iloc[:, 4]))
    new = harlab.finetune(run, data, overrides=STILL, out=tmp_path / "new")
    account = " ".join(new.metrics["transfer"])
    assert "new channels: a_temperature; dropped: gyro_x, gyro_y, gyro_z" in account
    assert "ankle: new, with a fresh encoder" in account
    assert "waist: not used" in account
    before, after = (weights(folder) for folder in (run, new.folder))
    first, deeper = (f"network.branches.1.encoder.layers.{n}.weight" for n in (0, 3))
    torch.testing.assert_close(after[first][:, 1:4], before[first][:, :3])
    torch.testing.assert_close(after[deeper], before[deeper])


@pytest.mark.parametrize(
    ("tuning", "epochs", "moves"),
    [("head", 2, False), ("thaw", 1, False), ("thaw", 2, True), ("full", 1, True)],
)
def test_what_was_kept_learns_only_when_it_is_meant_to(
    run, workshop, tmp_path, tuning, epochs, moves
):
    settings = BRIEF | {"model.tuning": tuning, "trainer.max_epochs": epochs}
    harlab.finetune(run, workshop, overrides=settings, out=tmp_path)
    before, after = weights(run), weights(tmp_path)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert "head.weight" in changed
    assert any(name.startswith("network.") for name in changed) == moves
    rates = [
        group["initial_lr"]
        for group in torch.load(tmp_path / "last.ckpt")["optimizer_states"][0]["param_groups"]
    ]
    assert rates == pytest.approx([6e-3, 0.3 * 6e-3])


def test_any_task_starts_from_the_encoders_of_any_other(run, workshop, language_weights, tmp_path):
    source, layer = run, "network.branches.0.encoder.layers.0.weight"
    for number, (recipe, head) in enumerate(
        [
            ("align", "reset"),
            (None, "kept"),
            ("caption", "reset"),
            (None, "kept"),
            ("default", None),
        ]
    ):
        new = harlab.finetune(source, workshop, recipe, STILL, out=tmp_path / str(number))
        torch.testing.assert_close(weights(new.folder)[layer], weights(run)[layer])
        assert new.metrics["transfer"][-1].startswith(f"Head: {head}" if head else "Classes new")
        source = new.folder


def test_people_whom_the_first_model_knows_are_not_scored(harlab_cli, run, workshop, tmp_path):
    status, _, err = harlab_cli("finetune", run, workshop, "--test", "p01", "--out", tmp_path / "a")
    assert (status, "was trained on p01" in err, (tmp_path / "a").exists()) == (1, True, False)
    harlab.finetune(run, workshop, None, BRIEF | {"data.labelled": ["p02"]}, out=tmp_path / "b")
    assert list(
        harlab.evaluate(tmp_path / "b", workshop, out=tmp_path / "c").metrics["per_subject"]
    ) == ["p05"]


def test_a_model_that_shares_no_stream_is_refused(run, site):
    site("waist.csv", lambda table: table, "ankle.csv")
    with pytest.raises(
        harlab.HarlabError, match="No encoder of the model, which reads waist, wrist"
    ):
        harlab.finetune(run, site("wrist.csv", lambda table: table, "head.csv"), overrides=BRIEF)
