import exports
import numpy as np
import pytest
from samples import recording_of

from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.io.mocap.mvnx import Take
from harlab.kinematics.skeleton import Skeleton

SWING = np.linspace(0, 60, 12)
POSE = exports.posed(
    12, pelvis=("z", SWING), l3=("y", 20), right_shoulder=("y", -SWING), left_knee=("y", SWING)
)
MARKERS = [["0-2", "0- Idle"], [3, "4 - Cutting"], [6, "4-  Cutting "]]
TAKES = {
    "suit.mvnx": exports.mvnx(POSE),
    "suit.MVNX": exports.mvnx(POSE, positions=False),
    "suit.bvh": exports.bvh(POSE),
    "suit.BVH": exports.bvh(POSE, "YZX"),
    "suit.xlsx": exports.mvn_workbook(POSE, MARKERS),
}


def about_pelvis(signal):
    points = dict(zip(signal.channels, signal.values.T, strict=True))
    return np.array(
        [values - points[f"pelvis_{name[-1]}"] for name, values in sorted(points.items())]
    )


@pytest.mark.parametrize("name", TAKES)
def test_every_format_gives_the_same_skeleton(tmp_path, name):
    streams = recording_of(tmp_path, {name: TAKES[name]}).streams
    signal, expected = streams["suit"].load(), exports.skeleton_table(POSE)
    assert (signal.kind, streams["suit.quat"].extra) == ("skeleton", True)
    np.testing.assert_allclose(signal.times, expected.pop("time"), atol=1e-6)
    assert sorted(signal.channels) == sorted(expected)
    np.testing.assert_allclose(
        about_pelvis(signal), [expected[n] for n in sorted(expected)], atol=2e-4
    )
    assert Skeleton.of(signal, streams["suit.quat"].load()).orientations


def test_markers_are_labels_however_they_were_typed(tmp_path):
    spans = recording_of(tmp_path, {"suit.xlsx": TAKES["suit.xlsx"]}).spans()
    frames = [
        (round(30 * span.start), round(30 * span.end), span.values["label"]) for span in spans
    ]
    assert frames == [(0, 3, "Idle"), (3, 6, "Cutting"), (6, 12, "Cutting")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.mvnx",
            '<!DOCTYPE m [<!ENTITY e SYSTEM "other.txt">]>' + TAKES["suit.mvnx"],
            "entities",
        ),
        ("a.mvnx", TAKES["suit.mvnx"][:-900], "cut short"),
        ("a.bvh", TAKES["suit.bvh"].rsplit("\n", 2)[0], "12 frames of 69 numbers"),
        (
            "a.bvh",
            TAKES["suit.bvh"].replace("OFFSET 0 0 1", "OFFSET 0 0 400"),
            "fits no usual unit.*scale",
        ),
    ],
    ids=range(4),
)
def test_a_damaged_or_unclear_take_is_refused(tmp_path, name, content, message):
    with pytest.raises(HarlabError, match=message):
        recording_of(tmp_path, {name: content}).streams["a"].load()


@pytest.mark.slow
def test_the_real_take_agrees_between_mvnx_bvh_and_forward_kinematics(real_data):
    path = real_data / "formats/mocap/test_mocap.mvnx"
    one, other = (
        open_dataset(path.with_suffix(s)).recordings[0].streams for s in (".mvnx", ".bvh")
    )
    first, second = one["test_mocap"].load(), other["test_mocap"].load()
    np.testing.assert_allclose(first.times[1:], second.times, atol=1e-6)
    assert np.abs(about_pelvis(first)[:, 1:] - about_pelvis(second)).max() < 0.002
    skeleton = Skeleton.of(first, one["test_mocap.quat"].load(), rate=60)
    for name, positions in (
        Take(path, [], first_only=True).rig().positions(skeleton.orientations).items()
    ):
        assert (
            np.linalg.norm(
                positions - skeleton.joints[name] + skeleton.joints["pelvis"], axis=1
            ).max()
            < 0.005
        )
    # As the file's own first frame states it.
    np.testing.assert_allclose(skeleton.centre_of_mass()[0], [0.0317, -0.0087, 0.0518], atol=0.01)


@pytest.mark.parametrize(("name", "frames"), [("01_01", 2751), ("02_01", 343)])
@pytest.mark.slow
def test_cmu_takes_are_in_metres_without_an_added_pose(real_data, name, frames):
    signal = (
        open_dataset(real_data / f"formats/mocap/{name}.bvh").recordings[0].streams[name].load()
    )
    assert len(signal.times) == frames
    assert 1.3 < signal.values[0, signal.channels.index("head_z")] < 1.7
    assert np.nanmedian(Skeleton.of(signal).trunk()[:, 2]) > 0.15


def test_markers_in_three_columns_need_a_header_that_explains_them(tmp_path):
    def spans(folder, header):
        book = exports.mvn_workbook(POSE, [*header, [3, 5, "Cut"]])
        return recording_of(tmp_path / folder, {"suit.xlsx": book}).spans()

    [span] = spans("a", [["Start Frame", "End Frame", "Label"]])
    assert (span.start, span.end, span.values) == (0.1, 0.2, {"label": "Cut"})
    with pytest.raises(HarlabError, match="may be a label or a last frame"):
        spans("b", [])
