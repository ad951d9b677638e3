from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import IMU, write, write_waves
from scipy.spatial.transform import Rotation
from wearer import ACC, GYRO, on_a_table, with_units, worn, write_wearer, write_wearers

import harlab
from harlab import HarlabError
from harlab.data.corrections import summary
from harlab.data.spec import Preparation, Spec
from harlab.data.tracks import track_of
from harlab.models.forest import Forest
from harlab.recording import Signal, Stream

GRAVITY = ["gravity_x", "gravity_y", "gravity_z"]
TURN = Rotation.from_rotvec([1, 2, 3]).as_matrix() @ np.diag([-1, 1, 1])


def trained(folder, **options):
    """Untrained weights, with the statistics of p1 and p2. These wearers share no frame."""
    options = {"test": ["p4"], "val": ["p3"], "align": False, **options}
    model, data = harlab.Classifier(), harlab.WindowDataModule(folder, **options)
    model.build_for(data)
    return harlab.Predictor(model), data


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return trained(write_wearers(tmp_path_factory.mktemp("wearers")))[0]


@pytest.fixture(scope="module")
def of_release_0_2(tmp_path_factory):
    model = trained(write_wearers(tmp_path_factory.mktemp("wearers")))[0].model
    model.spec = model.spec.model_copy(update={"statistics": {}})
    return harlab.Predictor(model)


def read(predictor, table, folder):
    """The track, and its rows as the model gets them."""
    recordings = harlab.open_dataset(write_wearer(folder / "new/day", table)).recordings
    [tracks] = predictor.read(recordings, ["wrist"])
    blocks = tracks["wrist"].blocks(predictor.spec.inputs[0], recordings[0])
    return tracks["wrist"], np.vstack(list(blocks))


def mirrored(table):
    table[ACC], table[GYRO] = table[ACC] @ TURN, -table[GYRO] @ TURN
    return table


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


@pytest.mark.parametrize("model", ["predictor", "of_release_0_2"])
@pytest.mark.parametrize(
    ("names", "gain", "offset", "units", "note"),
    [
        (GYRO, 180 / np.pi, 0, {"gyro": None}, "gyro read as deg/s"),
        (GYRO, 180 / np.pi, 0, {}, "gyro read as deg/s"),
        (GYRO, 1, 0, {"gyro": "deg/s"}, "gyro read as rad/s"),
        (GYRO, 1000, 0, {"gyro": None}, "gyro read as mrad/s"),
        (GYRO, 7506, 0, {"gyro": None}, "gyro read as raw counts"),
        (ACC, 9.80665, 0, {}, "acc read as m/s^2"),
        (ACC, 4096, 0, {"acc": None}, "acc read as raw counts"),
        (ACC, 102, [512, 498, 530], {"acc": None}, "acc read as raw counts with an offset"),
    ],
)
def test_a_unit_is_found_however_the_sensor_is_worn(
    request, tmp_path, model, names, gain, offset, units, note
):
    predictor, table = request.getfixturevalue(model), mirrored(worn(seed=9))
    track, expected = read(predictor, with_units(table), tmp_path / "right")
    assert track.notes == ()
    table[names] = table[names] * gain + offset
    track, rows = read(predictor, with_units(table, **units), tmp_path / "wrong")
    assert track.notes == (note,)
    assert np.std(rows - expected) < (0.1 if "counts" in note else 1e-3) * expected.std()


def test_a_gyroscope_in_a_stream_of_its_own_is_judged_by_its_accelerometer(tmp_path):
    for number in range(1, 5):
        table = worn(seed=number)
        folder = write_wearer(tmp_path / f"p{number}/day", table.drop(columns=GYRO))
        table[GYRO] *= 180 / np.pi if number == 4 else 1
        write(folder / "wrist_gyro.csv", table.drop(columns=ACC).to_csv(index=False))
    _, data = trained(tmp_path)
    assert summary(data.dataset.recordings, data.tracks) == (
        "Corrected: wrist_gyro: gyro read as deg/s (p4/day)."
    )


def test_training_people_in_mixed_units_are_brought_to_one_scale(tmp_path):
    table = worn(seed=2)
    table[IMU] *= [9.80665] * 3 + [180 / np.pi] * 3
    mixed, right = (
        trained(write_wearers(tmp_path / name, **tables))[1].moments["wrist"]
        for name, tables in (("mixed", {"p2": with_units(table)}), ("right", {}))
    )
    np.testing.assert_allclose(mixed, right, atol=1e-3)


def test_the_statistics_know_nothing_of_held_out_people(tmp_path, predictor):
    others = {
        name: with_units(on_a_table(worn(seed=7), seed=ord(name[1]))) for name in ("p3", "p4")
    }
    assert (
        trained(write_wearers(tmp_path, **others))[0].spec.statistics == predictor.spec.statistics
    )


def linear(table):
    """Without gravity, which is in columns of its own."""
    table[GRAVITY] = table[ACC].to_numpy() / np.linalg.norm(table[ACC], axis=1, keepdims=True)
    table[ACC] = table[ACC].diff().fillna(0) * 10
    return table


def test_missing_gravity_is_added_back_or_refused(tmp_path, predictor):
    table = linear(worn(seed=9))
    whole = table.assign(**{a: table[a] + table[g] for a, g in zip(ACC, GRAVITY, strict=True)})
    _, expected = read(predictor, with_units(whole), tmp_path / "whole")
    with pytest.raises(HarlabError, match="acc holds no gravity"):
        read(predictor, with_units(table.drop(columns=GRAVITY)), tmp_path / "lost")
    table[GRAVITY] *= 9.80665
    track, rows = read(predictor, with_units(table), tmp_path / "apart")
    assert track.notes == ("gravity added back to acc",)
    np.testing.assert_allclose(rows, expected, atol=0.01)


def test_gravity_is_removed_for_a_model_that_learnt_without_it(tmp_path):
    tables = {f"p{n}": with_units(linear(worn(seed=n)).drop(columns=GRAVITY)) for n in range(1, 5)}
    predictor, _ = trained(write_wearers(tmp_path / "data", **tables))
    track, rows = read(predictor, with_units(worn(seed=9, sway=0.3)), tmp_path)
    assert track.notes == ("gravity removed from acc",)
    assert np.abs(rows[:, :3]).mean() < 0.05


def test_a_device_without_a_gyroscope_is_served_only_by_a_model_that_learnt_it(
    tmp_path, predictor, of_release_0_2
):
    table = worn(seed=9)
    pd.testing.assert_frame_equal(
        predictor.predict(table.drop(columns=GYRO)),
        predictor.predict(table.assign(**dict.fromkeys(GYRO, 0.0))),
    )
    plain, _ = trained(write_wearers(tmp_path), augment=None)
    for model in (plain, of_release_0_2):
        with pytest.raises(HarlabError, match="never learnt to do without"):
            model.predict(table.drop(columns=GYRO))
    with pytest.raises(HarlabError, match="same names"):
        predictor.predict(table.rename(columns=lambda name: name.replace("gyro_", "g")))


def test_a_forest_sees_no_augmentation_and_so_needs_its_gyroscope(tmp_path):
    (forest := Forest()).build_for(harlab.WindowDataModule(write_wearers(tmp_path)))
    assert forest.spec.statistics["wrist"].optional == ()


@pytest.mark.slow
def test_fine_tuning_brings_new_people_to_the_scale_of_the_model(tmp_path):
    brief = {"trainer.max_epochs": 1, "data.epoch": 1, "data.align": False}
    harlab.fit(write_wearers(tmp_path / "old"), overrides=brief, out=tmp_path / "run")
    for number in (5, 6, 7):
        table = worn(seed=number)
        table[GYRO] *= 180 / np.pi
        write_wearer(tmp_path / f"new/p{number}/day", table)
    tuned = harlab.finetune(tmp_path / "run", tmp_path / "new", None, brief, out=tmp_path / "tuned")
    track, _ = read(harlab.load(tuned.folder), with_units(worn(seed=9)), tmp_path / "right")
    assert track.notes == ()
    assert any("gyro read as deg/s" in note for note in tuned.metrics["notes"])


@pytest.mark.parametrize("fault", [np.nan, 0.7])
def test_a_faulty_gyroscope_is_zero_in_training_and_left_out_of_the_moments(tmp_path, fault):
    table = worn(seed=1)
    table.loc[table.time.between(30, 60), "gyro_y"] = fault
    lacking = with_units(worn(seed=2).drop(columns=GYRO))
    folder = write_wearers(tmp_path, p1=with_units(table), p2=lacking)
    write_wearer(folder / "p5/day", with_units(other := worn(seed=5)))
    _, data = trained(folder)
    sound = pd.concat([table[~table.time.between(29.5, 60.5)], other])[GYRO]
    np.testing.assert_allclose(data.moments["wrist"][1][3:], sound.std(), rtol=0.02)
    for batch in data.windows_of(data.split.train):
        recording, second = batch.ids.unbind(-1)
        is_masked = (recording == 1) | ((recording == 0) & (second >= 30) & (second < 60))
        assert batch.inputs["wrist"].isfinite().all()
        assert not batch.inputs["wrist"][is_masked][..., 3:].any()
        assert batch.present["wrist"][is_masked & (second < 90)].all()


def test_a_dead_accelerometer_is_a_gap_and_nothing_else_is_refused(predictor):
    table = worn(seed=9)
    table.loc[table.time.between(30, 60), "acc_x"] = 0.2
    timeline = predictor.predict(table)
    assert (timeline.end - timeline.start).sum() == pytest.approx(58, abs=1)
    assert not ((timeline.start < 60) & (timeline.end > 30)).any()
    with pytest.raises(HarlabError, match=r"no signal left .* acc_x masked where dead"):
        predictor.predict(table.assign(acc_x=0.2))


def test_a_recording_without_usable_signal_is_named_and_the_others_go_on(
    predictor, tmp_path, caplog
):
    write_wearers(tmp_path, p2=with_units(worn(seed=2).assign(acc_x=0.2)))
    assert set(predictor.predict(tmp_path).subject) == {"p1", "p3", "p4"}
    assert "p2/day: no signal left" in caplog.text


@pytest.mark.parametrize("unit", ["g", None])
def test_a_few_seconds_of_swinging_an_arm_are_no_other_unit(predictor, tmp_path, unit):
    table = worn(seconds=12, seed=9, sway=0.2)
    phase = 2 * np.pi * table.time
    table[ACC] = np.column_stack(
        [2.8 * (1 + np.cos(2 * phase)), 3 * np.sin(phase), 0.1 * table.acc_z]
    )
    table["gyro_z"] += 12 * np.cos(phase)
    track, rows = read(predictor, with_units(table, acc=unit), tmp_path)
    assert track.notes == ()
    assert rows[:, 0].mean() == pytest.approx(2.8, rel=0.05)


def test_a_table_is_not_worn_only_while_all_of_its_sensors_are_off(tmp_path, caplog):
    def both(wrist, waist):
        return (
            wrist.set_index("time")
            .add_prefix("wrist_")
            .join(waist.set_index("time").add_prefix("waist_"))
            .reset_index()
        )

    tables = {f"p{n}": both(worn(seed=n), worn(seed=10 + n)) for n in range(1, 5)}
    predictor = trained(write_wearers(tmp_path, **tables))[0]
    waist = on_a_table(worn(300, seed=8), start=60)
    timeline = predictor.predict(both(on_a_table(worn(300, seed=9), start=180, seed=1), waist))
    [(start, end)] = timeline[timeline.label == "not worn"][["start", "end"]].to_numpy()
    assert (start, end) == pytest.approx((180, 300), abs=2)
    assert timeline[timeline.label != "not worn"].end.max() == pytest.approx(60, abs=2)
    assert "waist_acc_x" in caplog.text and "masked where not worn" in caplog.text


def test_switches_and_made_up_data_are_not_dead(tmp_path):
    tables = {
        f"p{n}": with_units(worn(seed=n)).assign(trigger=lambda t: t.time // 20 % 2, spare=0)
        for n in range(1, 5)
    }
    waves = harlab.WindowDataModule(write_waves(tmp_path / "waves"))
    waves.setup()
    for data in (trained(write_wearers(tmp_path / "switch", **tables))[1], waves):
        assert summary(data.dataset.recordings, data.tracks) is None


@pytest.mark.parametrize("model", ["predictor", "of_release_0_2"])
def test_time_off_the_body_is_a_row_of_its_own(request, model):
    predictor = request.getfixturevalue(model)
    for start, end in ((0, 200), (50, 150)):
        timeline = predictor.predict(on_a_table(worn(200, seed=9), start, end))
        unworn = timeline[timeline.label == "not worn"]
        assert unworn[["start", "end", "confidence"]].to_numpy().tolist() == [
            pytest.approx([start, end, 1], abs=1)
        ]
        assert timeline.start[1:].tolist() == timeline.end[:-1].tolist()


def test_other_streams_go_on_while_one_is_off_the_body(tmp_path):
    for number in range(1, 5):
        table = worn(seed=10 + number)
        table = on_a_table(table) if number == 4 else table
        write(tmp_path / f"p{number}/day/waist.csv", table.to_csv(index=False))
    predictor, _ = trained(write_wearers(tmp_path))
    pd.testing.assert_frame_equal(
        predictor.predict(tmp_path / "p4"), predictor.predict(tmp_path / "p4", ["wrist"])
    )


def test_a_class_of_perfect_stillness_is_not_overruled(tmp_path):
    tables = {f"p{n}": with_units(on_a_table(worn(150, n), 75, seed=n)) for n in range(1, 5)}
    predictor, _ = trained(write_wearers(tmp_path, **tables))
    assert "not worn" not in set(predictor.predict(on_a_table(worn(150, 9), 30)).label)


@pytest.mark.parametrize("augment", [{}, {"lacking": 0}])
def test_a_table_without_one_of_two_sensors_is_refused_with_the_columns_it_has(tmp_path, augment):
    def table(seed, *sensors):
        one = worn(30, seed)
        return pd.concat([one.time, *(one[IMU].add_prefix(f"{name}_") for name in sensors)], axis=1)

    people = {f"p{number}": table(number, "arm", "leg") for number in range(1, 5)}
    predictor, _ = trained(write_wearers(tmp_path / "both", **people), augment=augment)
    leg, arm = (", ".join(f"{sensor}_{name}" for name in IMU) for sensor in ("leg", "arm"))
    with pytest.raises(HarlabError, match=f"lacks the channels {leg}; it has {arm}[.] Give"):
        read(predictor, table(9, "arm"), tmp_path)
