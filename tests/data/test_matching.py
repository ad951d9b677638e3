import pytest

from harlab import HarlabError, Spec
from harlab.data.inheritance import inherit
from harlab.data.matching import match
from harlab.data.spec import Start


def xyz(*names):
    return [name + axis for name in names for axis in "xyz"]


ACC, IMU = xyz("acc_"), xyz("acc_", "gyro_")


def spec(streams, classes=()):
    return Spec.of(streams, 50, classes)


def matched(model, data, **stream_map):
    return match(spec(model).inputs, spec(data).inputs, stream_map)


def origins(matches):
    return {(new, old) for (new, _), (old, _) in matches.channels.items()}


@pytest.mark.parametrize(
    ("data", "acceleration", "rotation"),
    [
        ({"wrist": xyz("g", "a")}, ("wrist", "ay"), ("wrist", "gz")),
        ({"imu": xyz("accelerometer_", "w")}, ("imu", "accelerometer_y"), ("imu", "wz")),
        (
            {"accelerometer": xyz(""), "gyroscope": xyz("")},
            ("accelerometer", "y"),
            ("gyroscope", "z"),
        ),
        ({"imu": ACC, "gyro": xyz("")}, ("imu", "acc_y"), ("gyro", "z")),
        ({"a": xyz("linear_acc_", "raw_acc_", "gyr_")}, ("a", "raw_acc_y"), ("a", "gyr_z")),
    ],
)
def test_channels_match_by_quantity_and_axis_in_both_directions(data, acceleration, rotation):
    forth, back = matched({"imu": IMU}, data).channels, matched(data, {"imu": IMU}).channels
    assert (forth[acceleration], forth[rotation]) == (("imu", "acc_y"), ("imu", "gyro_z"))
    assert back == {old: new for new, old in forth.items()}
    assert len(forth) == 6


@pytest.mark.parametrize(
    ("model", "data", "expected"),
    [
        ("waist wrist", "ankle wrist", "ankle=waist wrist=wrist"),
        ("wrist", "ankle wrist", "wrist=wrist"),
        ("left_wrist right_wrist", "r_hand watch_l", "r_hand=right_wrist watch_l=left_wrist"),
        ("left_ankle right_wrist", "left_hand", "left_hand=right_wrist"),
        ("imu wrist", "belt", "belt=imu"),
        ("atr01 atr02", "atr_2", "atr_2=atr02"),
        ("imu", "one two", "one=imu two=imu"),
    ],
)
def test_names_tell_like_sensors_apart(model, data, expected):
    matches = matched(*(dict.fromkeys(names.split(), IMU) for names in (model, data)))
    assert origins(matches) == {tuple(pair.split("=")) for pair in expected.split()}


def test_what_sensors_measure_tells_them_apart():
    assert origins(matched({"a": IMU, "b": ACC}, {"c": ACC, "d": IMU})) == {("c", "b"), ("d", "a")}


def test_a_map_overrules_equal_names():
    both = {"left": IMU, "right": IMU}
    assert origins(matched(both, both, left="right")) == {("right", "left"), ("left", "right")}


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ({"atr01": IMU, "atr02": IMU}, {"imu": IMU}),
        ({"a": IMU, "b": IMU, "c": IMU}, {"d": ACC, "e": ACC}),
        ({"suit": xyz("one_acc_", "two_acc_")}, {"imu": ACC}),
        ({"a": IMU, "b": IMU}, {"accelerometer": xyz(""), "gyroscope": xyz("")}),
    ],
)
def test_doubt_is_refused_with_a_map_that_settles_it(model, data):
    with pytest.raises(HarlabError, match="Nothing tells") as refusal:
        matched(model, data)
    advice = dict(pair.split("=") for pair in str(refusal.value).partition("--map ")[2].split())
    assert {new for new, _ in origins(matched(model, data, **advice))} == data.keys()


def test_beside_an_equal_name_a_doubtful_stream_starts_afresh():
    matches = matched(dict.fromkeys("abc", IMU), dict.fromkeys("ad", IMU))
    assert origins(matches) == {("a", "a")}
    assert matches.notes[-1].endswith("--map b=d")


@pytest.mark.parametrize(
    ("stream_map", "cause"),
    [
        ({"wrist": "imu"}, "Unknown stream of the model 'wrist'"),
        ({"imu": "wirst"}, "Did you mean 'wrist'"),
        ({"imu": "skin"}, "measure nothing alike"),
    ],
)
def test_a_wrong_map_names_its_cause(stream_map, cause):
    with pytest.raises(HarlabError, match=cause):
        matched({"imu": IMU}, {"wrist": IMU, "skin": ["heat"]}, **stream_map)


def test_video_matches_video_alone():
    def inputs(**kinds):
        streams = spec(dict.fromkeys(kinds, ("0", "1"))).inputs
        return [stream.model_copy(update={"kind": kinds[stream.name]}) for stream in streams]

    matches = match(inputs(rgb="video", sound="audio"), inputs(camera="video"), {})
    assert origins(matches) == {("camera", "rgb")}


@pytest.mark.parametrize(
    ("stream", "classes", "has_frame", "is_correction"),
    [
        ("belt", "a", True, True),
        ("belt", "x", True, True),
        ("belt", "abcd", True, False),
        ("belt", "axyz", False, False),
        ("wrist", "a", False, False),
    ],
)
def test_a_frame_holds_for_like_work_at_the_same_place(stream, classes, has_frame, is_correction):
    model = spec({"waist": IMU}, "abcd").model_copy(update={"motion": {"waist": "the frame"}})
    inheritance = inherit(spec({stream: IMU}, classes), Start(model), of_classes=True)
    assert inheritance.start.motion == ({stream: "the frame"} if has_frame else {})
    assert inheritance.is_correction == is_correction
    assert set(inheritance.spec.classes) == {*"abcd", *classes}
