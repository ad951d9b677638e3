import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import IMU, write
from wearer import on_a_table, turned

import harlab
from harlab.inference.stream import stream

pytestmark = pytest.mark.slow


def fit(workshop, folder, **more):
    overrides = {"data.test": ["p05"], "data.epoch": 12, "trainer.max_epochs": 3, **more}
    return harlab.fit(workshop, "live", overrides, out=folder)


@pytest.fixture(scope="module")
def live(workshop, tmp_path_factory):
    return fit(workshop, tmp_path_factory.mktemp("live"))


def assert_equal_to_predict(model, folder, decisions):
    """The timeline's rows are the decisions, with equal neighbours joined."""
    windows, timeline = pd.DataFrame(decisions), harlab.load(model).predict(folder)
    if "labels" in windows:
        windows = (
            windows.drop(columns="label").explode("labels").rename(columns={"labels": "label"})
        )
        windows = windows.sort_values(["label", "start"])
        timeline = timeline.sort_values(["label", "start"])
    new = (windows.label != windows.label.shift()) | (windows.start > windows.end.shift())
    rules = {"start": "min", "end": "max", "label": "first", "confidence": "mean"}
    rows = windows.groupby(new.cumsum().to_numpy()).agg(rules)
    assert rows.label.tolist() == timeline.label.tolist()
    np.testing.assert_allclose(rows[["start", "end"]], timeline[["start", "end"]], atol=1e-5)
    if "labels" not in decisions[0]:
        np.testing.assert_allclose(rows.confidence, timeline.confidence, atol=3e-4)


def joined(folder):
    tables = [
        pd.read_csv(folder / f"{name}.csv", index_col="timestamp").add_prefix(f"{name}.")
        for name in ("wrist", "waist")
    ]
    return pd.concat(tables).sort_index().to_csv()


def test_the_causal_recipe_learns(live):
    assert live.metrics["macro_f1"] > 0.7


def test_the_command_equals_predict_on_two_streams_with_a_gap(
    harlab_cli, live, workshop, monkeypatch
):
    folder = workshop / "p05/monday"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(joined(folder).encode())))
    status, out, _ = harlab_cli("stream", live.folder)
    assert (status, len(out.splitlines())) == (0, 71)
    assert_equal_to_predict(live.folder, folder, [*map(json.loads, out.splitlines())])


def test_overlapping_windows_concurrent_classes_and_filters_equal_predict(workshop, tmp_path):
    fit(
        workshop,
        tmp_path,
        **{
            "data.window": 2,
            "data.hop": 0.5,
            "data.concurrent": True,
            "data.epoch": 2,
            "data.filters": {"median": 0.1, "low_pass": 10, "gravity": 0.3},
        },
    )
    folder = workshop / "p05/monday"
    assert_equal_to_predict(tmp_path, folder, list(stream(tmp_path, joined(folder).splitlines())))


@settings(max_examples=10)
@given(
    st.sampled_from([20, 33.3, 50, 200]),
    st.floats(0, 5),
    st.sampled_from([0, 0.45, 1.7, 40, 2000]),
    st.sampled_from([1, 4]),
)
def test_any_rate_start_gap_and_burst_equals_predict(
    live, workshop, tmp_path_factory, rate, start, gap, burst
):
    source = pd.read_csv(workshop / "p05/monday/wrist.csv").iloc[:, 1:]
    steps = np.arange(round(14 * rate / burst) * burst)
    table = source.iloc[(steps * 50 / rate).astype(int)].set_axis(IMU, axis=1)
    times = steps // burst * burst / rate
    table = table * ([9.80665] * 3 + [1] * 3)  # unstated, so gravity has to tell
    table.insert(0, "Time", (start + times + gap * (times > 8.3)).round(4))
    path = write(
        tmp_path_factory.mktemp("any") / "p/r/wrist.csv", table.to_csv(index=False, sep=";")
    )
    decisions = list(stream(live.folder, path.read_text().splitlines(), ["wrist"]))
    assert_equal_to_predict(live.folder, path.parent, decisions)


def test_a_decision_comes_after_the_stated_delay_and_memory_stays_bounded(live):
    running = harlab.Live(live.folder, IMU, ["wrist"])
    buffered, rows = [], np.random.default_rng(0).normal([0, 0, 1, 0, 0, 0], 0.3, (3000, 6))
    for index, row in enumerate(rows):
        for decision in running.push(index / 50, row):
            assert 0 <= index / 50 - decision["end"] - running.delay < 0.021
            buffered.append(len(running._buffers[0].rows))
    assert (running.delay < 0.7, len(buffered)) == (True, 59)
    assert max(buffered) <= buffered[10] + 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n", "no header with a time column"),
        ("time,a,b\n", "hold none of waist, wrist"),
        ("time,wrist.acc_x\n", "one column each for acc_y"),
        ("{header}\n0,1,1,1,1,1,1\n0.1,1,oops,1,1,1,1\n", "line 3: 'oops' is not a number"),
        ("{header}\n0,1,2.5-,1,1,1,1\n", "line 2: '2.5-' is not a number"),
        ("{header}\n0,1,1\n", "line 2: the header has 7 cells"),
        ("{header}\n90,1,1,1,1,1,1\n2,1,1,1,1,1,1\n", "went back from 90 to 2 s"),
    ],
)
def test_bad_rows_are_named(live, text, message):
    header = ",".join(["time", *(f"wrist.{name}" for name in IMU)])
    with pytest.raises(harlab.HarlabError, match=message):
        list(stream(live.folder, text.format(header=header).splitlines()))


def test_the_example_of_the_manual_runs(live):
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text(encoding="utf-8")
    code = page.split("```python")[1].split("```")[0].replace('"live"', repr(str(live.folder)))
    exec(code, names := {"harlab": harlab})
    assert [decision["start"] for decision in names["decisions"]] == list(range(11))


def test_a_row_of_units_is_read_as_in_a_file(live, workshop):
    header, *rows = (workshop / "p05/monday/wrist.csv").read_text().splitlines()[:300]
    with_units = [",".join(["timestamp", *IMU]), "ms,g,g,g,deg/s,deg/s,deg/s", *rows]
    one, other = (
        list(stream(live.folder, lines, ["wrist"])) for lines in ([header, *rows], with_units)
    )
    assert one == other != []


def test_a_model_that_looks_ahead_is_refused(run):
    with pytest.raises(harlab.HarlabError, match="--config live"):
        harlab.Live(run, IMU)


@pytest.fixture
def wrist(workshop):
    table = pd.read_csv(workshop / "p05/monday/wrist.csv")
    times = table.pop("timestamp").pipe(lambda ms: (ms - ms[0]) / 1000)
    return table.set_axis(IMU, axis=1).assign(time=times)


def decided(live, table):
    return list(stream(live.folder, table.to_csv(index=False).splitlines(), ["wrist"]))


@pytest.mark.parametrize("channel", ["gyro_x", "acc_x", None])
def test_an_empty_channel_or_a_lacking_gyroscope_equals_predict(live, wrist, tmp_path, channel):
    if channel:
        wrist.loc[wrist.time.between(20.3, 31.6), channel] = np.nan
    else:
        wrist = wrist.drop(columns=IMU[3:])
    path = write(tmp_path / "p/r/wrist.csv", wrist.to_csv(index=False))
    assert_equal_to_predict(live.folder, path.parent, decided(live, wrist))


def test_wrong_units_are_corrected_within_seconds(live, wrist):
    wrong = wrist.copy()
    wrong[IMU] *= [9.80665] * 3 + [1000 * np.pi / 180] * 3
    wrong = wrong.rename(columns={name: f"{name} (g)" for name in IMU[:3]})
    right, corrected = (pd.DataFrame(decided(live, table)[-30:]) for table in (wrist, wrong))
    pd.testing.assert_frame_equal(right, corrected, atol=0.01)


def test_a_stream_without_gravity_gets_no_label_and_is_refused(live, wrist):
    wrist[IMU[:3]] = wrist[IMU[:3]].diff()
    running = harlab.Live(live.folder, [f"{name} (g)" for name in IMU[:3]], ["wrist"])
    decisions = []
    with pytest.raises(harlab.HarlabError, match="holds no gravity"):
        for row in wrist.itertuples(index=False):
            decisions += running.push(row.time, row[:3])
    assert len(decisions) <= 1


def test_a_sensor_on_a_table_is_not_worn_after_a_minute_and_a_dead_one_is_a_gap(live, wrist):
    lying = on_a_table(pd.DataFrame({"time": np.arange(20 * 50, 200 * 50) / 50}))
    labels = [row["label"] for row in decided(live, pd.concat([wrist[wrist.time < 20], lying]))]
    assert "not worn" not in labels[:75]
    assert labels[85:200] == ["not worn"] * 115
    wrist.loc[wrist.time.between(20, 50), "acc_x"] = 0.3
    assert not [row for row in decided(live, wrist) if 26 <= row["start"] < 50]


def test_a_turned_sensor_is_corrected_from_its_past_as_predict_does(
    live, workshop, tmp_path, caplog
):
    table = pd.read_csv(workshop / "p05/monday/wrist.csv")
    as_worn = pd.DataFrame(stream(live.folder, io.StringIO(table.to_csv(index=False)), ["wrist"]))
    text = turned(table, np.diag([-1.0, -1, 1])).to_csv(index=False)
    write(tmp_path / "p/r/wrist.csv", text)
    decisions = list(stream(live.folder, io.StringIO(text), ["wrist"]))
    assert "Corrected: wrist: turned by 180° about z from" in caplog.text
    assert_equal_to_predict(live.folder, tmp_path / "p/r", decisions)
    assert pd.DataFrame(decisions).label[45:].tolist() == as_worn.label[45:].tolist()


@pytest.mark.parametrize("fault", [None, "gap", "foot", "wrist", "hip", "frozen", "no toes", "mm"])
def test_a_skeleton_equals_predict(suit_shop, tmp_path, fault):
    table = pd.read_csv(suit_shop / "data/p3/day/body.csv")[:1500:2]
    during, joints = table.time.between(6.3, 11.6), table.columns[1:]
    lost = {"foot": "left_ankle", "wrist": "right_wrist", "hip": "left_hip"}.get(fault)
    if lost:
        table.loc[during, table.filter(like=lost).columns] = 0 if fault == "wrist" else np.nan
    elif fault == "frozen":
        table.loc[during, joints] = table.loc[during, joints].iloc[0].to_numpy()
    elif fault == "mm":
        table[joints] *= 1000
    table = table[~during] if fault == "gap" else table
    table = table.drop(columns=table.filter(like="toe")) if fault == "no toes" else table
    path = write(tmp_path / "p/r/body.csv", table.to_csv(index=False))
    decisions = list(stream(suit_shop / "model", path.read_text().splitlines()))
    assert_equal_to_predict(suit_shop / "model", path.parent, decisions)
    labels = {round(decision["start"]): decision["label"] for decision in decisions}
    assert (labels[4], labels[14], labels[19]) == ("lift", "bow", "idle")
    assert (9 not in labels) == (fault in ("gap", "wrist", "hip", "frozen"))


def test_rows_in_order_are_decided_half_a_second_sooner_and_alike(suit_shop):
    table = pd.read_csv(suit_shop / "data/p3/day/body.csv")[:600]
    by_promise = {}
    for in_order in (False, True):
        live = harlab.Live(suit_shop / "model", table.columns[1:], in_order=in_order)
        made = [(one, row[0]) for row in table.to_numpy() for one in live.push(row[0], row[1:])]
        by_promise[in_order] = [one for one, _ in made[:8]]
        delays = [time - one["end"] for one, time in made]
        assert delays == pytest.approx([live.delay - 0.5 * in_order] * len(made), abs=0.02)
    assert by_promise[True] == by_promise[False]
