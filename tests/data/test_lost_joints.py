import numpy as np
import pytest
from bodies import JOINTS, POSE, losing, table_of, waving
from samples import write

import harlab
from harlab import HarlabError
from harlab.data.corrections import summary
from harlab.data.signals import Signals, WindowSequences

LEGS = [joint for joint in JOINTS if joint.endswith(("knee", "ankle", "foot"))]
HIPS = ["pelvis", "left_hip", "right_hip"]
GAP = "left out while too much of the body is lost"


def write_person(folder, points):
    write(folder / "skeleton.csv", table_of(points).to_csv(index=False, float_format="%.5f"))
    write(folder / "labels.csv", "start,end,label\n0,15,lift\n15,30,carry\n")
    return folder


def trained(folder, **people):
    """Untrained weights, with the statistics of p1 to p3."""
    for number in range(1, 6):
        write_person(folder / f"p{number}/day", people.get(f"p{number}", waving(seed=number)))
    model, data = harlab.Classifier(), harlab.WindowDataModule(folder, test=["p5"], val=["p4"])
    model.build_for(data)
    return harlab.Predictor(model), data


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("people"))[0]


def read(predictor, points, folder):
    """The track, and by joint what the model gets in each second, `[second, sample, 3]`."""
    recordings = harlab.open_dataset(write_person(folder / "new/day", points)).recordings
    tracks, [stream] = predictor.read(recordings, ["skeleton"]), predictor.spec.inputs
    windows = WindowSequences.inside(np.array([0, 0, 30]), np.arange(30.0)[None], np.ones((1, 1)))
    values = Signals(recordings, tracks, [stream], 1).cut(windows)[0]["skeleton"][0].numpy()
    assert np.isfinite(values).all()
    columns = {joint: stream.channels.index(f"{joint}_x") for joint in JOINTS}
    return tracks[0]["skeleton"], {j: values[..., c : c + 3] for j, c in columns.items()}


@pytest.mark.parametrize("written", [np.nan, 0, "last"])
def test_a_lost_foot_gets_its_usual_place(predictor, tmp_path, written):
    track, joints = read(predictor, losing(waving(), ["left_foot"], 10, 20, written), tmp_path)
    assert track.notes == ("left_foot masked where lost",)
    assert track.covered == [pytest.approx((0, 30), abs=1e-3)]
    hips = np.mean([POSE[name] for name in HIPS], 0)
    metres = np.linalg.norm(POSE["head"] - hips) / np.linalg.norm(joints["head"], axis=-1).mean()
    assert np.abs(joints["left_foot"][10:20] * metres - (POSE["left_foot"] - hips)).max() < 0.01


@pytest.mark.parametrize("written", [np.nan, 0, "last"])
@pytest.mark.parametrize("joints", [["right_wrist"], HIPS, JOINTS])
def test_losing_what_the_model_needs_is_a_gap(predictor, tmp_path, joints, written):
    track, _ = read(predictor, losing(waving(), joints, 10, 20, written), tmp_path)
    assert np.ravel(track.covered) == pytest.approx([0, 10, 20, 30], abs=1e-3)
    assert GAP in track.notes or (joints == JOINTS and written != "last")  # as missing rows


@pytest.mark.parametrize("written", [np.nan, 0])
@pytest.mark.parametrize("joints", [["left_foot"], ["left_hip"], LEGS])
def test_joints_that_are_never_seen_leave_the_others_in_place(predictor, tmp_path, joints, written):
    _, expected = read(predictor, waving(), tmp_path / "whole")
    track, after = read(predictor, losing(waving(), joints, written=written), tmp_path / "part")
    assert track.notes[0].startswith("read without left_") and len(track.covered) == 1
    for name in JOINTS:  # 0.003 of the bone length is 1.4 cm, and the noise has 0.2 cm
        np.testing.assert_allclose(after[name], expected[name], atol=0.003)


@pytest.mark.parametrize("joints", [["right_wrist"], HIPS, ["left_hip", "left_shoulder"], JOINTS])
def test_a_recording_that_never_shows_enough_is_refused(predictor, tmp_path, joints):
    with pytest.raises(HarlabError, match=f"no signal left.*{GAP}"):
        read(predictor, losing(waving(), joints, written=0), tmp_path)


def test_a_joint_that_training_often_loses_is_done_without(tmp_path):
    points = losing(waving(seed=1), ["right_wrist"], 10, 20, "last")
    predictor, data = trained(tmp_path, p1=points)
    line = "Corrected: skeleton: right_wrist masked where lost (p1/day)."
    assert summary(data.dataset.recordings, data.tracks) == line
    # The wrist circles the elbow, so a frozen one would pull its mean away from there.
    means = data.moments["skeleton"][0].tolist()
    mean = dict(zip(predictor.spec.inputs[0].channels, means, strict=True))
    for axis in "xyz":
        assert mean[f"right_wrist_{axis}"] == pytest.approx(mean[f"right_elbow_{axis}"], abs=2e-3)


def test_legs_that_training_never_saw_do_not_shrink_the_body(tmp_path):
    seated = {f"p{number}": losing(waving(seed=number), LEGS) for number in (1, 2)}
    predictor, data = trained(tmp_path, **seated)
    [stream], recordings = predictor.spec.inputs, data.dataset.recordings
    without_legs, with_legs = (
        np.vstack(list(data.tracks[i]["skeleton"].blocks(stream, recordings[i]))) for i in (0, 2)
    )
    np.testing.assert_allclose(with_legs, without_legs, atol=0.01)


def test_a_model_without_statistics_does_without_feet_alone(predictor, tmp_path):
    old = harlab.Predictor(predictor.model)
    old.spec = old.spec.model_copy(update={"statistics": {}})
    points = losing(losing(waving(), ["left_foot"], 3, 6), ["left_wrist"], 10, 20)
    track, joints = read(old, points, tmp_path)
    assert np.ravel(track.covered) == pytest.approx([0, 10, 20, 30], abs=1e-3)
    np.testing.assert_allclose(joints["left_foot"][3:6], joints["left_foot"][:3], atol=0.003)
