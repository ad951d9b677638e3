import json
import math
import pickle
import shutil
import signal
import socket
import subprocess
import sys

import exports
import httpx
import numpy as np
import pandas as pd
import pytest
from mvn_sender import RATE, SEGMENTS, datagrams, table_of, working
from samples import write

import harlab
from harlab.apps.twin import body, scores
from harlab.apps.twin.run import twinning

FAST = {"speed": math.inf}
PLAN = [("lift", 8), ("bow", 9), ("idle", 4)]


def state_of(twin):
    return httpx.get(twin.address + "state", trust_env=False).json()


def at_the_end(**options):
    with twinning(**options) as twin:
        twin.engine.has_ended.wait()
        return state_of(twin)


def recording(folder, plan, labelled=True, **options):
    poses, spans = working(plan, **options)
    write(
        folder / "body.csv",
        pd.DataFrame(table_of(poses, options.get("rate", RATE))).to_csv(index=False),
    )
    if labelled:
        labels = pd.DataFrame(spans, columns=["start", "end", "label"])
        write(folder / "labels.csv", labels.to_csv(index=False))
    return folder


def test_a_replay_counts_each_labelled_span_and_times_the_cycles(tmp_path):
    state = at_the_end(replay=recording(tmp_path / "p/r", PLAN * 4), **FAST)
    spans = [(span["label"], span["start"], span["repetitions"]) for span in state["spans"]]
    expected = [("lift", 0, 4), ("bow", 8, 3)]
    assert spans[::-1] == [
        (name, at + 21 * n, count) for n in range(4) for name, at, count in expected
    ]
    assert state["cycles"] == {
        "step": "lift",
        "begun": 4,
        "last": 21,
        "mean": 21,
        "reference": None,
    }
    assert (state["status"], state["named_by"]) == ("ended", "labels")


def test_no_cycle_is_timed_across_a_gap(tmp_path):
    folder = recording(
        tmp_path / "p/r", [("lift", 8), ("bow", 9), ("idle", 30)] + PLAN * 2, rate=10
    )
    table = pd.read_csv(folder / "body.csv")
    table[~table.time.between(18, 46)].to_csv(folder / "body.csv", index=False)
    cycles = at_the_end(replay=folder, **FAST)["cycles"]
    assert (cycles["begun"], cycles["mean"]) == (3, 21)


def test_a_span_keeps_its_labels_start_at_any_speed(tmp_path):
    folder = recording(tmp_path / "p/r", [("lift", 0.6), ("bow", 0.6)])
    assert [span["start"] for span in at_the_end(replay=folder)["spans"]] == [0.6, 0]


def test_a_long_span_is_counted_as_it_goes(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "LONGEST", 60)
    folder = recording(tmp_path / "p/r", [("lift", 200)], rate=15)
    [span] = at_the_end(replay=folder, **FAST)["spans"]
    assert span["repetitions"] == pytest.approx(100, abs=1)
    assert span["reason"] == "it is longer than 1 minutes"


def test_rows_on_standard_input_give_rula_by_body_part_in_any_unit_and_axes():
    pose = {"right_shoulder": ("x", -150), "pelvis": ("y", 0), "left_elbow": ("y", -80)}
    table = pd.DataFrame(exports.skeleton_table(exports.posed(90, **pose)))
    y_up = {"x": "z", "y": "x", "z": "y"}
    table = table.set_index("time").rename(columns=lambda name: name[:-1] + y_up[name[-1]]) * 1000
    state = at_the_end(lines=table.to_csv(sep=";").splitlines())
    parts = {part["name"]: part["score"] for part in state["rula"]["parts"]}
    assert (parts["right upper arm"], parts["left upper arm"], parts["trunk"]) == (5, 1, 1)
    assert parts["right wrist"] is None
    assert (state["rula"]["level"], state["rula"]["band"]) == (4, "investigate")  # C(6, 1)


def test_an_imu_without_a_stated_unit_gives_repetitions_across_a_restart_of_its_clock(tmp_path):
    times = np.arange(1000) / 50
    take = pd.DataFrame({"time": times, "wrist.acc_x": 0, "wrist.acc_y": 0, "wrist.acc_z": 9.81})
    take["wrist.acc_x"] = 3 * np.sin(np.pi * times / 2) ** 2
    state = at_the_end(
        lines=pd.concat([take, take]).to_csv(index=False).splitlines(), record=tmp_path
    )
    assert (state["has_figure"], state["rula"]) == (False, None)
    assert state["repetitions"] == {"count": 20, "per_minute": pytest.approx(30, abs=1.5)}
    assert pd.read_csv(tmp_path / "wrist.csv")["time (s)"].iloc[-1] == pytest.approx(40.96)


def test_a_suits_orientations_alone_give_a_figure(tmp_path):
    orientations = exports.posed(60, right_shoulder=("y", -90))
    columns = {f"{n}_{a}": q[:, i] for n, q in orientations.items() for i, a in enumerate("wxyz")}
    write(
        tmp_path / "p/r/suit.csv",
        pd.DataFrame({"time": np.arange(60) / 30, **columns}).to_csv(index=False),
    )
    write(tmp_path / "dataset.yaml", "subjects: {p: {height: 1.75}}")
    with twinning(replay=tmp_path / "p/r", **FAST) as twin:
        twin.engine.has_ended.wait()
        figure = twin.engine.shift.figure.of(twin.engine.source.newest["suit"], None)
        assert state_of(twin)["rula"]["level"] == 3
    points = dict(zip(figure["joints"], np.array(figure["points"]), strict=True))
    arm = points["right_wrist"] - points["right_shoulder"]
    assert arm == pytest.approx([1750 * (0.17 + 0.146), 0, 0], abs=2)


def test_datagrams_in_any_state_are_recorded_as_a_capture(tmp_path, sender, until, monkeypatch):
    monkeypatch.setattr("harlab.io.mocap.mvn_stream.WAIT_FOR_LATE", 60)  # however busy the machine
    poses, late = working([("lift", 10)])[0], []

    def mangled(frame, sample):
        others = [b"hello", *datagrams(poses[0], frame, character=1), sample[0][:40]]
        if frame % 50 == 7:
            return sample[:1]  # its other half is lost
        late[:], earlier = (sample if frame % 50 == 20 else []), late[:]
        return [*([] if late else sample[::-1]), *earlier, *sample[:1], *others]

    with twinning(listen=0, record=tmp_path / "p/r") as twin, sender(twin) as send:
        assert (twin.engine.source.host, state_of(twin)["status"]) == ("127.0.0.1", "waiting")
        send(poses, 5000, mangled, parts=2, scale=100)
        send(poses[[0] * 20], 0)
        until(lambda: state_of(twin)["status"] == "gone")
        until(lambda: (state_of(twin)["repetitions"] or {}).get("count") == 5)
        state = state_of(twin)
    assert state["notes"] == [
        "The twin follows character 1. MVN also sends 2, which --character chooses."
    ]
    [recorded] = harlab.open_dataset(tmp_path).recordings
    positions, orientations = (recorded.streams[name].load() for name in ("suit", "suit.quat"))
    frames = [frame for frame in range(600) if frame % 50 != 7]
    sent = np.concatenate([poses[frames], poses[[0] * 20]])
    assert (positions.kind, recorded.streams["suit.quat"].extra) == ("skeleton", True)
    assert positions.channels == tuple(f"{name}_{axis}" for name in SEGMENTS for axis in "xyz")
    np.testing.assert_allclose(positions.values, sent[..., :3].reshape(-1, 69), atol=1e-5)
    np.testing.assert_allclose(orientations.values, sent[..., 3:].reshape(-1, 92), atol=1e-6)
    np.testing.assert_allclose(positions.times[:588], np.array(frames) / RATE, atol=0.001)


def test_datagrams_of_another_type_get_the_remedy(sender, until):
    with twinning(listen=0) as twin, sender(twin) as send:
        send(working([("lift", 0.2)])[0], kind=b"01")
        until(lambda: "12 of another type" in "".join(state_of(twin)["notes"]))
        assert "Position + Orientation (Quaternion)" in state_of(twin)["notes"][0]


def test_what_cannot_work_is_refused_before_a_page_is_served(tmp_path, harlab_cli):
    folder = recording(tmp_path / "data/p/r", [("lift", 1)])
    shutil.copytree(folder, tmp_path / "data/p/other")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        for words, message in [
            (["--listen", taken.getsockname()[1]], "cannot listen on 127.0.0.1"),
            (["--listen", "suit"], "takes PORT or ADDRESS:PORT"),
            (["--replay", tmp_path / "data"], "holds p/other, p/r"),
            (["--replay", folder, "--record", folder], "a recording is never replaced"),
            (["--replay", folder, "--reference", folder], "has no references.npz"),
            (["--replay", folder, "--cycle-step", "lfit"], "lift"),
        ]:
            status, out, error = harlab_cli("twin", *words)
            assert (status, out) == (1, "") and message in error


def test_a_bad_line_is_named_and_left_out_but_another_order_of_columns_is_refused(tmp_path):
    header = "time,acc_x,acc_y,acc_z"
    lines = [header, "0,0,0,1", "tracking lost", "0.1,0,oops,1", header, "0.2,0,0,1"]
    [note] = [note for note in at_the_end(lines=lines)["notes"] if "Lines" in note]
    assert note == "Lines left out: 2. The latest: standard input, line 4: 'oops' is not a number."
    with pytest.raises(harlab.HarlabError, match="line 7: the columns change their order"):
        at_the_end(lines=[*lines, "time,acc_z,acc_y,acc_x", "0.3,1,0,0"], record=tmp_path)
    assert pd.read_csv(tmp_path / "body.csv")["time (s)"].tolist() == [0, 0.2]


def test_other_columns_beside_the_joints_leave_a_skeleton(tmp_path):
    table = pd.DataFrame(table_of(working([("lift", 8)], rate=20)[0], 20))
    lines = table.assign(note="ok", confidence=0.9).to_csv(index=False).splitlines()
    state = at_the_end(lines=lines, record=tmp_path / "p/r")
    assert state["rula"] and state["repetitions"]["count"] == 4
    streams = harlab.open_dataset(tmp_path).recordings[0].streams
    assert (streams["body"].load().kind, streams["body.other"].load().channels) == (
        "skeleton",
        ("confidence",),
    )


def test_a_full_disk_stops_the_recording_but_not_the_twin(tmp_path, monkeypatch, until):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    folder = recording(tmp_path / "p/r", [("lift", 8)])
    with (
        pytest.raises(harlab.HarlabError, match="has stopped: No space left"),
        twinning(replay=folder, record=tmp_path / "new", **FAST) as twin,
    ):
        until(lambda: state_of(twin)["notes"] and state_of(twin)["spans"])
        assert state_of(twin)["recording"] is None


def test_what_is_kept_does_not_grow_with_the_shift(tmp_path, monkeypatch):
    monkeypatch.setattr(body, "ROWS_KEPT", 30)
    sizes = []
    for turns in (5, 20):
        folder = recording(tmp_path / f"p/{turns}", PLAN * turns, labelled=False, rate=10)
        with twinning(replay=folder, **FAST) as twin:
            twin.engine.has_ended.wait()
            shift = twin.engine.shift
            sizes.append(len(pickle.dumps((shift.body, shift._repetitions, shift._cycles))))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.slow
def test_a_suits_spans_are_predicts_and_their_scores_are_skills(suit_shop, tmp_path, sender, until):
    poses = working(PLAN * 2, seed=7, reach=60)[0]
    models = {"model": suit_shop / "model", "reference": suit_shop / "skill"}
    with twinning(listen=0, record=tmp_path / "data/p/r", **models) as twin, sender(twin) as send:
        send(poses)
        until(lambda: len(state_of(twin)["spans"]) == 4)
        state = state_of(twin)
    spans = pd.DataFrame(state["spans"][::-1])
    offline = harlab.assess_skill(
        tmp_path / "data", model=[*models.values()], out=tmp_path / "skill"
    )
    columns = ["label", "start", "end"]
    pd.testing.assert_frame_equal(spans[columns], offline.scores[columns], check_dtype=False)
    assert spans.label.tolist() == ["lift", "bow"] * 2
    assert spans.score.tolist() == pytest.approx(offline.scores.score.tolist(), abs=0.5)
    assert "right" in spans.advice[0][0] and "less" in spans.advice[0][0]
    assert state["cycles"]["reference"] == 21


@pytest.mark.slow
def test_work_that_lost_signal_cuts_short_gets_no_score(suit_shop, sender, until):
    poses = working(PLAN * 2, seed=7)[0]
    models = {"model": suit_shop / "model", "reference": suit_shop / "skill"}
    with twinning(listen=0, **models) as twin, sender(twin) as send:
        send(poses[: 12 * RATE])
        until(lambda: len(state_of(twin)["spans"]) == 2)
        send(poses[24 * RATE :])  # after a restart
        until(lambda: len(state_of(twin)["spans"]) == 4)
        spans = state_of(twin)["spans"][::-1]
    assert [span["label"] for span in spans] == ["lift", "bow"] * 2
    assert [span["score"] is None for span in spans] == [False, True, True, False]
    assert spans[1]["reason"].startswith("the signal was lost")


@pytest.mark.slow
def test_a_capture_of_any_name_is_replayed_with_the_model(suit_shop, tmp_path):
    poses = working(PLAN, seed=7)[0]
    orientations = {name: poses[:, SEGMENTS.index(name), 3:] for name in exports.RIG.joints}
    take = write(tmp_path / "take 3.mvnx", exports.mvnx(orientations))
    state = at_the_end(replay=take, model=suit_shop / "model", **FAST)
    assert state["source"] == "replay of take 3.mvnx"
    assert [span["label"] for span in state["spans"]] == ["bow", "lift"]


@pytest.mark.slow
def test_a_model_that_does_not_fit_is_refused(suit_shop, run, workshop):
    with pytest.raises(harlab.HarlabError, match="--config live"):
        at_the_end(listen=0, model=run)
    with pytest.raises(harlab.HarlabError, match="The model reads body, but the replay of p05"):
        at_the_end(replay=workshop / "p05/monday", model=suit_shop / "model", streams=["wrist"])


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_or_killed_twin_leaves_a_whole_recording(tmp_path, stop, until):
    text = pd.DataFrame(table_of(working([("lift", 4)])[0])).to_csv(index=False)
    command = [sys.executable, "-m", "harlab", "twin", "--record", tmp_path / "p/r"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes, text=True) as process:
        address = process.stdout.readline().strip()
        process.stdin.write(text)
        process.stdin.flush()
        until(
            lambda: (
                json.loads(httpx.get(address + "state", trust_env=False).text).get("time", 0)
                == 3.983333
            )
        )
        if stop == signal.SIGKILL:  # the rows reach the file without the twin being closed
            table = tmp_path / "p/r/body.csv"
            until(lambda: table.exists() and table.read_text().count("\n") == 241)
        process.send_signal(stop)
        assert process.wait() == (0 if stop == signal.SIGTERM else -stop)
        assert "Traceback" not in process.stderr.read()
    [recorded] = harlab.open_dataset(tmp_path).recordings
    assert recorded.streams["body"].load().values.shape == (240, 69)
