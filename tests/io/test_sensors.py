import numpy as np
import pandas as pd
import pytest
from advice import follow_advice
from hypothesis import given
from hypothesis import strategies as st
from samples import recording_of

from harlab.datasets import open_dataset
from harlab.errors import HarlabError

CLEAN = "time,acc_x,temp\n0,1.5,-20\n0.5,2.25,21\n1,1000.5,22\n"


def load(root, content, description=None):
    return recording_of(root, {"imu.csv": content}, description).streams["imu"].load()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "time,acc_x,temp,System Time\n0,1.5,-20,7\n0.5,2.25,21,8\n1,1000.5,22,9\n",
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("temp", "Temp (°C)").encode("cp1252"),
        CLEAN.replace("time,acc_x", '"Time (s)", ACC X '),
        CLEAN.replace("\n", "\n\n,,\n"),
        "sep=,\nExport of line 3\nTime,10:30\n\n" + CLEAN,
        CLEAN.replace("temp\n", "temp\ns,g,C\n"),
        CLEAN.replace("1000.5", '"1,000.5"'),
        "time_ms,acc_x,temp\n0,1.5,-20\n500,2.25,21\n1000,1000.5,22\n",
        "time,acc_x,temp\n00:00:00.0,1.5,-20\n00:00:00.5,2.25,21\n0:01,1000.5,22\n",
        ",time,acc_x,note,temp,label\n0,0,1.5,a,-20,1\n1,0.5,2.25,b,21,1\n2,1,1000.5,c,22,2\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    signal = load(tmp_path, content)
    assert signal.channels == ("acc_x", "temp")
    assert signal.times.tolist() == [0, 0.5, 1]
    assert signal.values.tolist() == [[1.5, -20], [2.25, 21], [1000.5, 22]]


@pytest.mark.parametrize(
    "times",
    [
        ("1710513000", "1710513000.5"),
        ("1710513000000", "1.7105130005E12"),
        ("1710513000000000", "1710513000500000"),
        ("1710513000000000000", "1710513000500000000"),
        ("2024-03-15T14:30:00Z", "2024-03-15T15:30:00.5+01:00"),
        ("2024-03-15 14:30:00", "2024-03-15 14:30:00.500"),
        ("15.03.2024 14:30:00", "15.03.2024 14:30:00,5"),
        ("3/15/2024 2:30:00 PM", "3/15/2024 2:30:00.5 PM"),
        ("15 Mar 2024 14:30:00", "15 Mar 2024 14:30:00.5"),
    ],
)
def test_every_spelling_of_a_date_is_the_same_instant(tmp_path, times):
    recording = recording_of(tmp_path, {"imu.csv": "time;a\n{};1\n{};2\n".format(*times)})
    assert recording.streams["imu"].load().times.tolist() == [0, 0.5]
    assert recording.origin() == 1710513000 * 10**9


@given(st.integers(10**18, 2 * 10**18), st.integers(10**4 + 1, 10**7))
def test_epoch_nanoseconds_lose_no_precision(tmp_path_factory, first, step):
    content = f"timestamp,a\n{first},1\n\n{first + step},2\n"
    assert load(tmp_path_factory.mktemp("ns"), content).times.tolist() == [0, step / 1e9]


@pytest.mark.parametrize("as_index", [False, True])
def test_parquet_reads_like_csv(tmp_path, as_index):
    table = pd.DataFrame(
        {"Time": pd.date_range("2024-03-15", periods=3, freq="20ms"), "A": [1, 2, 3]}
    )
    (folder := tmp_path / "p1" / "r1").mkdir(parents=True)
    (table.set_index("Time") if as_index else table).to_parquet(folder / "imu.parquet")
    signal = open_dataset(tmp_path).recordings[0].streams["imu"].load()
    assert (signal.times.tolist(), signal.values[:, 0].tolist()) == ([0, 0.02, 0.04], [1, 2, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", r"imu.csv .*no time column.*streams: \{imu: \{time: NAME\}\}"),
        ("", "imu.csv is empty"),
        ("time,a\n", "no samples"),
        (bytes(range(128, 256)) * 9, "imu.csv"),
        ("time,a\n0,1\n1,oops\n2,3\n", "line 3, column a: 'oops' is not a number"),
        ("time,a,b\n0,1,(2.5)\n1,1,(3)\n", "line 2, column b: .* minus sign"),
        ("epoch (ms),a\n1710513000,1\n1710513001,1\n", "no epoch time in ms.*time_unit: s"),
        ("time,a\n0,1\n,2\n", "line 3, column time"),
        ("time,a\n0,1\n1,2,3\n", "line 3 has more cells"),
        ("time,a,A\n0,1,2\n", "more than one column named a"),
        ('time,a\n0,"1,234"\n1,5\n', "decimal comma or a thousands separator"),
        ("time,a\n01/02/2024 10:00:00,1\n", r"day or the month.*date_order: day-first"),
        ("time,a\n1710513000,1\n1710513001,1\n1910513000,1\n", "limit of 14 days"),
        ("time,ax,ay,az\n0,1,1,1\n20,1,1,1\n40,1,1,1\n", "time_unit: ms"),
        ("time" + ",a" * 3000 + "\n", "limit of 2048 columns"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(HarlabError, match=message):
        load(tmp_path, content)


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.text('01,;.:-e"\n \x00é/', max_size=4)), max_size=4
    )
)
def test_a_mangled_table_is_read_or_refused_but_never_crashes(tmp_path_factory, edits):
    content = CLEAN
    for place, text in edits:
        content = content[:place] + text + content[place + 1 :]
    try:
        signal = load(tmp_path_factory.mktemp("fuzz"), content)
    except HarlabError as error:
        assert "imu.csv" in str(error)
    else:
        assert (np.diff(signal.times) > 0).all()


def test_the_description_supplies_rate_columns_and_units(tmp_path):
    description = "streams: {imu: {rate: 4, columns: [B], units: {b: hPa}}}"
    signal = load(tmp_path, "a,b\n1,2\n3,4\n", description)
    assert (signal.times.tolist(), signal.channels, signal.units) == ([0, 0.25], ("b",), ("hpa",))


@pytest.mark.parametrize(("size", "still", "unit"), [(1, 1, "g"), (9.8, 1, "m/s^2"), (1, 0, None)])
def test_gravity_tells_the_unit_of_acceleration(tmp_path, size, still, unit):
    time = np.arange(200) / 50
    z = size * (still + (1 - still) * 1.4 * np.sin(20 * time))
    assert load(tmp_path, {"time": time, "ax": 0, "ay": 0, "az": z}).units == (unit,) * 3


def motion_rows(separator=",", end="", cell=str):
    return "".join(
        separator.join([f"{n / 50}", cell(n / 8), "0", "9"]) + f"{end}\n" for n in range(40)
    )


MOTION = "time,acc_x,acc_y,acc_z\n"
NAMES = "streams: {imu: {names: [time, acc_x, acc_y, acc_z]}}"


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (motion_rows(), NAMES),
        (motion_rows("  "), NAMES),
        (motion_rows("\t"), NAMES),
        (motion_rows(";").replace(".", ","), NAMES),
        (motion_rows(", ", ",;"), NAMES),
        (motion_rows(",", ";").replace(";\n0.1,", ";0.1,"), NAMES),
        ("Logger 7\n2024-03-04\nFirmware,1.2\n" + motion_rows(), NAMES),
        ("a,b,c,d\n" + motion_rows(), NAMES),
        (motion_rows(" ", " NaN 5"), NAMES.replace("acc_z", "acc_z, _, _")),
        (MOTION + motion_rows(",", ";"), None),
        (MOTION.replace(",", " ") + motion_rows(" "), None),
        (MOTION + "-,g,g,g\n" + motion_rows(), None),
        (MOTION + motion_rows(cell="{} g".format), None),
        ("A title\n" * 100 + MOTION + motion_rows(), None),
    ],
    ids=range(14),
)
def test_motion_reads_the_same_with_names_or_a_header(tmp_path, content, description):
    signal = load(tmp_path, content, description)
    assert signal.channels == ("acc_x", "acc_y", "acc_z")
    assert signal.values.tolist() == [[n / 8, 0, 9] for n in range(40)]
    np.testing.assert_allclose(signal.times, np.arange(40) / 50)


@pytest.mark.parametrize("content", [motion_rows(), motion_rows(",", ",5")], ids=range(2))
def test_a_table_without_a_header_is_refused_with_names_that_work(tmp_path, content):
    with pytest.raises(HarlabError, match="has no header: line 1") as refusal:
        load(tmp_path, content)
    assert len(follow_advice(tmp_path, refusal).streams["imu"].load().times) == 40


@pytest.mark.parametrize("title", ["", "Left wrist;;;\n;;;\n"])
def test_dates_and_three_numbers_need_no_names(tmp_path, title):
    rows = "".join(f"2024-03-04T10:00:00.{n:02}0Z;{n};0;1000\n" for n in range(40))
    signal = load(tmp_path, title + rows, "streams: {imu: {rate: 100}}")
    assert (signal.channels, signal.units, len(signal.times)) == (tuple("xyz"), ("mg",) * 3, 40)


@pytest.mark.parametrize(
    ("content", "description", "message"),
    [
        (motion_rows(",", ",1"), NAMES, "has 5 cells, but 4 columns are named"),
        (MOTION + motion_rows(cell="about {}".format), None, "line 2, column acc_x"),
        (MOTION + "0,1 g,0,1\n0.1,900 mg,0,1\n", None, "line 3, column acc_x: .* is not in g"),
        ("time,é\n0,1\n".encode("cp1252"), "encoding: utf-8", "is not in utf-8"),
        (CLEAN, "encoding: klingon", "should be an encoding"),
    ],
    ids=range(5),
)
def test_what_would_be_lost_is_refused(tmp_path, content, description, message):
    with pytest.raises(HarlabError, match=message):
        load(tmp_path, content, description)


def test_every_column_and_row_that_is_left_out_has_its_reason(tmp_path):
    n = np.append(np.arange(60), 59)
    table = {"time": n / 50, "ax": n, "ay": 0, "az": 1, "nr": n % 16, "burst_idx": n // 7}
    signal = load(tmp_path, table | {"note": "ok", "spare": None, "contact_time": 3, "user": "a"})
    assert signal.channels == ("ax", "ay", "az")
    assert signal.left_out == {
        "column nr": "it counts the rows",
        "column burst_idx": "it is a counter or an id",
        "column note": "it holds text",
        "column spare": "it is empty",
        "column contact_time": "it is a further time",
        "column user": "it names the person or the recording",
        "1 row": "they repeat the time of another row",
    }


@pytest.mark.parametrize(
    ("encoding", "word", "description"),
    [
        ("cp1251", "температура", None),
        ("cp1251", "пульс", None),
        ("cp1252", "höhe", None),
        ("cp1252", "température", None),
        ("cp1252", "presión", None),
        ("cp1250", "ciśnienie", "encoding: windows-1250"),
        ("shift_jis", "温度", "streams: {imu: {encoding: shift_jis}}"),
    ],
)
def test_names_keep_their_letters(tmp_path, encoding, word, description):
    content = f"time,{word}\n0,1\n1,2\n".encode(encoding)
    assert load(tmp_path, content, description).channels == (word,)


def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path):
    files = {"imu.csv": CLEAN, "labels.csv": "start,end,label\n0,1,Lava 👩‍🔬 ✅\n"}
    assert recording_of(tmp_path, files).spans()[0].values["label"] == "Lava 👩‍🔬 ✅"


def test_a_row_of_units_does_not_make_row_numbers_seconds(tmp_path):
    with pytest.raises(HarlabError, match="runs at 1 Hz"):
        load(tmp_path, MOTION + "s,g,g,g\n" + "".join(f"{n},0,0,1\n" for n in range(40)))
