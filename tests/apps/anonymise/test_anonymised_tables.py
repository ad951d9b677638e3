"""Places, authors and paths go from every kind of table, and all else reads as before."""

import csv
import gzip
import io
import json
import zipfile
from functools import partial

import exports
import numpy as np
import pandas as pd
import pytest
import yaml
from exports import lines, workbook, zipped
from hypothesis import given
from hypothesis import strategies as st
from samples import recording_of, write

from harlab.apps.anonymise import private, rows, tables
from harlab.apps.anonymise.run import anonymise
from harlab.datasets import open_dataset

LATITUDE, LONGITUDE = 52.520081, 13.404953
HEADER = ["time", "Latitude (°)", "acc_x", "lng", "acc_y"]
ROWS = [[n / 50, LATITUDE, n / 3, LONGITUDE, 0.1 + 0.2] for n in range(50)]
PLAIN = lines([["time", "acc_x", "acc_y"], *([n / 50, n, 1] for n in range(50))])


def contents(content):
    """With everything that is packed in it unpacked."""
    if content[:2] == b"PK":
        archive = zipfile.ZipFile(io.BytesIO(content))
        return b"".join(name.encode() + contents(archive.read(name)) for name in archive.namelist())
    if content[:4] == b"PAR1":
        return content + pd.read_parquet(io.BytesIO(content)).to_csv().encode()
    return gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content.replace(b"\0", b"")


def copied(tmp_path, files, description=None, secrets=("52.52", "52,52", "13.40", "jdoe")):
    """The original recording, that of the copy, and the run's result."""
    original = recording_of(tmp_path / "data", files, description)
    result = anonymise(tmp_path / "data", tmp_path / "out")
    written = [path for path in result.out.rglob("*") if path.is_file()]
    everything = b"".join(contents(path.read_bytes()) for path in written)
    assert [secret for secret in secrets if secret.encode() in everything] == []
    return original, open_dataset(result.out).recordings[0], result


def parquet():
    cells = pd.DataFrame(ROWS, columns=HEADER).assign(picture=b"jdoe")
    cells.attrs["author"] = "jdoe"
    return cells.to_parquet()


TABLE = lines([HEADER, *ROWS])
WITH_PLACES = {
    "plain.csv": TABLE,
    "german.csv": lines([HEADER, *ROWS], ";").replace(".", ",").encode("cp1252"),
    "wide.txt": lines([HEADER, *ROWS], "\t").replace("\n", "\r\n").encode("utf-16"),
    "spaced.csv": lines([["time", "lat", "acc_x", "long", "acc_y"], *ROWS], " "),
    "quoted.csv": lines([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "titled.csv": f"Made at the yard, by hand\nLocation:,{LATITUDE},{LONGITUDE}\nUser: jdoe\n"
    f"Lat,Lon\n{LATITUDE},{LONGITUDE}\n# from C:\\Users\\jdoe\\take.csv\n\n{TABLE}",
    "only_titled.csv": f"# site {LATITUDE}, {LONGITUDE}\n{PLAIN}",
    "commented.csv": f"#{TABLE}",
    "units.csv": lines([HEADER, ["s", "deg", "g", "deg", "g"], *ROWS]),
    "packed.csv.gz": gzip.compress(TABLE.encode()),
    "export.zip": zipped({"imu.csv": TABLE, "photo.jpg": "jdoe", "meta/device.csv": "a,jdoe"}),
    "book.xlsx": workbook({"wrist": [["GPS", LATITUDE], HEADER, *ROWS], "People": [["jdoe"]]}),
    "frame.parquet": parquet(),
}


@pytest.mark.parametrize("name", WITH_PLACES)
def test_places_go_and_the_other_values_stay(tmp_path, name):
    original, copy, _ = copied(tmp_path, {name: WITH_PLACES[name]})
    [stream] = original.streams
    before, after = original.streams[stream].load(), copy.streams[stream].load()
    assert after.channels == ("acc_x", "acc_y")
    columns = [before.channels.index(channel) for channel in after.channels]
    assert np.array_equal(after.values, before.values[:, columns])
    assert np.array_equal(after.times, before.times)


def test_a_workbooks_numbers_keep_every_digit_and_its_text_stays_text(tmp_path):
    book = workbook({"Sheet1": [["time", "x", "note"], [0, 0.125, "a"], [1, 2, "SUM"]]})
    archive = zipfile.ZipFile(io.BytesIO(book))
    parts = {name: archive.read(name) for name in archive.namelist()}
    edited = {
        name: part.replace(b"0.125", b"0.30000000000000004").replace(b"SUM", b"=A1")
        for name, part in parts.items()
    }
    *_, result = copied(tmp_path, {"a.xlsx": zipped(edited)})
    content = contents((result.out / "p1/r1/a.xlsx").read_bytes())
    assert (b">0.30000000000000004<" in content, b">=A1<" in content) == (True, True)
    assert b"<f>" not in content


SPELLINGS = (
    "lat LON lng Lat_deg GPS_Lat gpsLatitude locationLongitude(WGS84) locationAltitude(m) "
    "field.latitude Lon(°) position_long GNSS_X Breitengrad Längengrad 纬度 latlng easting "
    "BSSID IP_en0(txt) annotator lat1"
)


@pytest.mark.parametrize("name", SPELLINGS.split())
def test_a_places_spellings_are_known(name):
    assert 1 in private.private_among(["time", name, *["position_lat"] * ("long" in name)])


def test_signals_with_like_names_stay():
    names = "acc_lat acc_long longitudinal_acc vastus_lat gps_time plate altitude speed hip_x user"
    assert private.private_among([*names.split(), "allocation", "relativeAltitude(m)"]) == set()


def test_a_fix_takes_its_speed_and_height_along():
    names = ["time", "gFx", "Latitude", "Longitude", "Speed (m/s)", "Altitude (m)", "p (hPa)"]
    assert private.private_among(names) == {2, 3, 4, 5}


@given(st.lists(st.text('a1 ,;"', max_size=5), min_size=1, max_size=5), st.sampled_from(",;"))
def test_cells_are_split_as_they_were_quoted(cells, separator):
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    assert tables._cells(separator.join(quoted), separator) == quoted


@pytest.mark.parametrize(
    "content",
    [exports.phyphox(";", ","), exports.movella(0), exports.xsens(0), exports.shimmer(), PLAIN],
    ids=["phyphox", "movella", "xsens", "shimmer", "plain"],
)
def test_a_table_with_nothing_private_is_the_same_bytes(tmp_path, content):
    *_, result = copied(tmp_path, {"a.csv": content.replace("\n", "\r\n")}, secrets=())
    assert (result.out / "p1/r1/a.csv").read_bytes() == content.replace("\n", "\r\n").encode()


LEFT_OUT = {
    "route.csv": lines([["time", "lat", "lon", "speed"], *([n, LATITUDE, 1, 2] for n in range(9))]),
    "gps.csv": lines([["time", "a", "b"], *([n, LATITUDE, 1] for n in range(9))]),
    "latitude.csv": lines([["time", "value"], *([n, LATITUDE] for n in range(9))]),
    "long.csv": f"time,sensor,a,b\n0,acc,1,2\n1,GPS,{LATITUDE},{LONGITUDE}\n",
    "bare.csv": lines([1_700_000_000 + n, LATITUDE, LONGITUDE, 30] for n in range(9)),
    "ragged.csv": TABLE + f"1,1,1,1,{LATITUDE},{LONGITUDE}\n",
    "second.csv": f"{PLAIN}\ntime,lat,lon\n0,{LATITUDE},{LONGITUDE}\n",
    "above.csv": lines([["time", "lat", "", "lon", ""], ["s", "deg", "g", "deg", "g"], *ROWS]),
    "below.csv": lines([["Made", "at", "a", "time", "here"], HEADER, *ROWS]),
    "interview.txt": "At that time, jdoe said, it hurt\nand then, later, it did not\n",
    "photo.jpg": "jdoe",
    "track.gpx": f'<trkpt lat="{LATITUDE}"/>',
    "wrist.cwa": "MD jdoe",
    "settings.json": json.dumps({"name": "jdoe"}),
    ".hidden.csv": PLAIN + "jdoe",
    "damaged.parquet": parquet()[:4] + bytes(200) + parquet()[204:],
    "cut.zip": zipped({"a.csv": TABLE})[:-30],
    "films.zip": zipped({"a.mp4": "jdoe"}),
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_what_cannot_be_made_safe_is_left_out_and_named(harlab_cli, tmp_path, name):
    write(tmp_path / "data/p1/r1/wrist.csv", PLAIN)
    write(tmp_path / "data/p1/r1" / name, LEFT_OUT[name])
    status, output, _ = harlab_cli("anonymise", tmp_path / "data", "--out", tmp_path / "out")
    assert (status, f"Left out p1/r1/{name}: " in output) == (0, True)
    assert [path.name for path in (tmp_path / "out/p1/r1").iterdir()] == ["wrist.csv"]


PRIVATE_LABELS = {
    **exports.LABELS,
    "authored.eaf": exports.eaf(
        '<!-- jdoe --><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Users/jdoe/My films/a.mp4"/>'
        f'<PROPERTY NAME="where">{LATITUDE}, {LONGITUDE}</PROPERTY>'
        '<TIER TIER_ID="work" ANNOTATOR="jdoe" PARTICIPANT="jdoe">{}</TIER>'
    ),
    "authored.json": exports.label_studio().replace(
        '{"result"',
        '{"completed_by": {"email": "jdoe@example.org"}, "video": "/home/jdoe/a.mp4", "result"',
    ),
    "paths.csv": "Player #1,/Users/jdoe/a.mp4,,,\nTime,Media file path,Behavior,Status,Comment\n"
    + "".join(
        f'{time},"D:\\Doe, jdoe\\a.mp4",{name},{status},"ask\njdoe@example.org"\n'
        for time, name, status in zip(
            (0.1, 0.5, 0.5, 0.9), ("saw", "saw", "sand", "sand"), ("START", "STOP") * 2, strict=True
        )
    ),
    "labels.xlsx": workbook(
        {
            "a": [
                ["start", "end", "label", "Annotator"],
                [0.1, 0.5, "saw", "jdoe"],
                [0.5, 0.9, "sand"],
            ]
        }
    ),
}


@pytest.mark.parametrize("name", PRIVATE_LABELS)
def test_labels_lose_their_authors_and_paths_and_keep_their_spans(tmp_path, name):
    _, copy, _ = copied(tmp_path, {"wrist.csv": PLAIN, name: PRIVATE_LABELS[name]})
    spans = [(span.start, span.end, span.values.get("label")) for span in copy.spans()]
    assert np.allclose([span[:2] for span in spans], [(0.1, 0.5), (0.5, 0.9)])
    assert [span[2] for span in spans] == ["saw", "sand"]


@pytest.mark.parametrize(
    "text",
    ["[12.34567,15.67891]", "pick/place", "m/s^2", "left / right / up", "and/or 1/2.5 turns"],
)
def test_times_and_slashes_in_a_label_stay(text):
    assert private.scrubbed(text) == text


def test_motion_capture_loses_its_wearer_and_satellite_position(tmp_path):
    take = exports.mvnx(exports.posed(5)).replace(
        "<orientation>", f"<globalPosition>{LATITUDE} {LONGITUDE} 3</globalPosition><orientation>"
    )
    take = take.replace("<subject ", '<subject originalFilename="C:/jdoe/a.mvn" ')
    assert "jdoe" in take
    original, copy, _ = copied(tmp_path, {"suit.mvnx": take}, secrets=(str(LATITUDE), "jdoe"))
    assert np.array_equal(*(r.streams["suit"].load().values for r in (original, copy)))


def test_the_description_loses_places_and_stays_valid(tmp_path):
    description = f"""# by jdoe
streams:
  phone: {{names: [time, lat, acc_x, _, acc_y]}}
  wrist: {{columns: [acc_x, lng], units: {{acc: g, lng: deg}}}}
  gps: {{time_unit: s}}
subjects: {{p1: {{height: 1.8, email: jdoe@example.org}}}}
recordings:
  p1/r1:
    attributes: {{latitude: {LATITUDE}}}
    clocks: {{gps: {{offset: 1}}, wrist: {{offset: 2}}}}
"""
    files = {"phone.csv": lines(ROWS), "wrist.csv": TABLE, "gps.csv": LEFT_OUT["route.csv"]}
    _, copy, _ = copied(tmp_path, files, description)
    phone, wrist = (copy.streams[name].load() for name in ("phone", "wrist"))
    assert (phone.channels, wrist.channels, wrist.times[0]) == (("acc_x", "acc_y"), ("acc_x",), 2)
    assert copy.attributes == {"height": 1.8}


@pytest.mark.parametrize("zero", [0, 1_700_000_000], ids=["labels in seconds", "dated labels"])
def test_labels_still_fit_when_the_location_file_had_set_time_zero(tmp_path, zero):
    def table(first, names):
        return lines([["time", *names], *([1_700_000_000 + first + n, 1, 2] for n in range(60))])

    files = {
        "location.csv": table(0, ["latitude", "longitude"]),
        "wrist.csv": table(7, "xy"),
        "hip.csv": table(9, "xy"),
        "tool.csv": lines([["time", "x"], *([n, 1] for n in range(60))]),
        "labels.csv": f"start,end,label\n{zero + 20},{zero + 30},saw\n",
    }
    _, copy, _ = copied(tmp_path, files)
    starts = {name: s.load().times[0] - copy.spans()[0].start for name, s in copy.streams.items()}
    assert starts == pytest.approx({"wrist": -13, "hip": -11, "tool": -20})


def test_a_label_folder_outside_the_data_comes_along(tmp_path):
    write(tmp_path / "jdoe/p1/r1/labels.csv", "start,end,label\n0,1,saw\n")
    description = yaml.safe_dump({"label_folder": str(tmp_path / "jdoe")})
    _, copy, _ = copied(tmp_path, {"wrist.csv": PLAIN}, description)
    assert [span.values["label"] for span in copy.spans()] == ["saw"]


@pytest.mark.parametrize(
    "text",
    ["$GPGGA,123519,4851.400,N", "$GPGGA lost, retry", '{"lat": 52.52, "a": 1}', "/home/jdoe, x"],
)
def test_a_scrubbed_cell_keeps_its_quotes_and_the_table_its_rows(tmp_path, text):
    cell = '"' + text.replace('"', '""') + '"'
    table = lines([["time", "raw", "acc"], *([n, cell, n] for n in range(40))])
    *_, result = copied(tmp_path, {"a.csv": table}, secrets=("4851", "52.52", "jdoe"))
    _, *copy = csv.reader(io.StringIO((result.out / "p1/r1/a.csv").read_text()), strict=True)
    assert [(row[0], row[2]) for row in copy] == [(str(n), str(n)) for n in range(40)]


def test_a_table_whose_copy_would_lose_rows_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "_scrubbed_cell", lambda cell: cell.replace('x"', "x"))
    table = lines([["time", "acc", "raw"], *([n, n, '"x"'] for n in range(40))])
    *_, result = copied(tmp_path, {"a.csv": table, "b.csv": PLAIN})
    assert result.left_out == {"p1/r1/a.csv": "it has 41 rows, but its copy would have 21"}


WALK = [(f"{LATITUDE + n / 1e5:.6f}", f"{LONGITUDE + n / 1e5:.6f}") for n in range(40)]


def kept_columns(tmp_path, names, cells, suffix=".csv", description=None):
    """Those of `names` that the copy has."""
    table = [["time", "acc", *names], *([n, n % 3, *row] for n, row in enumerate(cells))]
    write_as = {
        ".csv": lambda: lines(table, ";"),
        ".xlsx": lambda: workbook({"a": table}),
        ".parquet": lambda: pd.DataFrame(table[1:], columns=table[0]).to_parquet(),
    }
    write(tmp_path / f"data/p1/r1/a{suffix}", write_as[suffix]())
    if description:
        write(tmp_path / "data/dataset.yaml", description)
    copy = anonymise(tmp_path / "data", tmp_path / "out").out / f"p1/r1/a{suffix}"
    read = {".xlsx": partial(pd.read_excel, engine="openpyxl"), ".parquet": pd.read_parquet}
    return list(read.get(suffix, lambda path: pd.read_csv(path, sep=";"))(copy).columns[2:])


@pytest.mark.parametrize(
    "names",
    [
        "Lattitude,Longtitude",
        "lat_y,lon_x",
        "poslat,poslon",
        "Breite,Länge",
        "coord_x,coord_y",
        "Lat,Longi",
        "x,y",
        "address,city",
    ],
)
def test_a_pair_of_coordinates_goes_though_the_fix_comes_late(tmp_path, names):
    assert kept_columns(tmp_path, names.split(","), [("0", "0")] * 200 + WALK) == []


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_values_are_a_witness_in_every_format(tmp_path, suffix):
    cells = [tuple(map(float, pair)) for pair in WALK]
    assert kept_columns(tmp_path, ["coord_x", "coord_y"], cells, suffix) == []


@pytest.mark.parametrize("name", ["position", "coordinates", "Standort"])
@pytest.mark.parametrize("text", ["[52.52008, 13.40495]", "(52.520, 13.404)", "52,52008 13,40495"])
def test_a_column_of_pairs_goes(tmp_path, name, text):
    assert kept_columns(tmp_path, [name], [[text]] * 9) == []


@pytest.mark.parametrize(
    "names", ["roll,pitch", "acc_lat,acc_long", "hip_x,hip_y", "temperature,humidity", "x,y,z"]
)
def test_sensors_at_rest_stay(tmp_path, names):
    names = names.split(",")
    assert (
        kept_columns(tmp_path, names, [(*pair, "170.0012")[: len(names)] for pair in WALK]) == names
    )


@pytest.mark.parametrize(
    "text",
    [
        "https://maps.google.com/?q=52.5200%2C13.4049",
        "https://www.google.com/maps/@52.520,13.404,15z",
        "https://example.org/?at=52.52",
        "at 52.52008 N, 13.40495 E",
        "bei 52,52008 13,40495",
    ],
)
def test_coordinates_go_from_text(text):
    assert "52" not in private.scrubbed(text)


def test_a_title_as_wide_as_the_table_is_no_header(tmp_path):
    table = lines([["time", "acc"], *([n, n] for n in range(9))])
    _, copy, _ = copied(tmp_path, {"a.csv": f"# Site: 52.52008 N, 13.40495 E\n{table}"})
    assert copy.streams["a"].load().channels == ("acc",)


@pytest.mark.parametrize(
    "title",
    ["Name,J Doe,,", "Name,J Doe", "# Operator: Doe, J", "Operator,Doe\nSite,Doe", "Name\nDoe"],
)
@pytest.mark.parametrize("channels", ["a", "abc"])
def test_a_name_goes_from_the_titles_of_wide_and_narrow_tables(tmp_path, title, channels):
    table = lines([["time", *channels], *([n] * (1 + len(channels)) for n in range(9))])
    _, copy, _ = copied(tmp_path, {"a.csv": f"{title}\n{table}"}, secrets=["Doe"])
    assert copy.streams["a"].load().channels == tuple(channels)


def test_columns_of_names_and_birth_dates_go(tmp_path):
    cells = [["1980-02-03", "Jo Doe", "Jo Doe", "doe", "Pick Up"]] * 9
    names = ["dob", "operator", "name", "worker_name", "label"]
    assert kept_columns(tmp_path, names, cells) == ["label"]


def test_attributes_that_name_a_person_or_a_site_go(tmp_path):
    facts = "name: jdoe, worker: jdoe, site: jdoe, address: jdoe, dob: jdoe, task_name: saw"
    description = (
        f"subjects: {{p1: {{{facts}}}}}\nrecordings: {{p1/r1: {{attributes: {{{facts}}}}}}}"
    )
    _, copy, result = copied(tmp_path, {"a.csv": PLAIN}, description)
    assert copy.attributes == {"task_name": "saw"}
    assert "Removed from dataset.yaml: " in result.summary()


@pytest.mark.parametrize(
    ("places", "kept"),
    [
        (["wrist", "Left_Ankle"], ["location"]),
        (["wrist"] * 3000 + ["Hall 3"], []),
        (["75007"], []),
    ],
)
def test_a_location_stays_only_if_it_is_on_the_body(tmp_path, places, kept):
    assert kept_columns(tmp_path, ["location"], [[place] for place in places * 2]) == kept


@pytest.mark.parametrize("has_header", [True, False])
def test_the_column_that_devices_needs_stays(tmp_path, has_header):
    cells = [[n // 2, ("one", "two")[n % 2], n % 2, 5] for n in range(40)]
    table = lines([["time", "location", "acc_x", "acc_y"]] * has_header + cells)
    names = "" if has_header else ", names: [time, location, acc_x, acc_y]"
    description = f"streams: {{imu: {{devices: {{wrist: one, ankle: two}}{names}}}}}"
    _, copy, _ = copied(tmp_path, {"imu.csv": table}, description)
    assert copy.streams["imu.ankle"].load().values.tolist() == [[1, 5]] * 20


@pytest.mark.parametrize(
    ("path", "name"),
    [("https://wiki.example.org/a", "a"), ("/home/jdoe/My films/a.mp4", "a.mp4")],
)
def test_the_words_after_a_path_stay(path, name):
    assert private.scrubbed(f"see {path}, then M6/M8 bolts") == f"see {name}, then M6/M8 bolts"


def test_the_summary_names_every_file_whose_text_changed(tmp_path):
    table = lines([["time", "acc", "note"], *([n, n, "at 12.5000 13.2500"] for n in range(9))])
    *_, result = copied(tmp_path, {f"{name}.csv": table for name in "abcde"})
    assert all(f"p1/r1/{name}.csv" in result.summary() for name in "abcde")


def test_a_quoted_quaternion_stays_and_does_not_hide_the_header(tmp_path):
    quaternion = '"0.7071 0.7071 0.0000 0.0000"'
    table = lines(
        [["time", "lat", "acc", "quat"], *([n, LATITUDE, n, quaternion] for n in range(9))]
    )
    *_, result = copied(tmp_path, {"a.csv": table})
    assert (result.out / "p1/r1/a.csv").read_text().startswith(f"time,acc,quat\n0,0,{quaternion}")


@pytest.mark.parametrize("pair", ["52,52008 13,40495", "52.52008,13.40495"])
def test_a_pair_goes_from_a_row_that_has_no_letters(tmp_path, pair):
    table = lines([["time", "acc", "wo"], *([n, n, pair if n == 8 else n] for n in range(9))], ";")
    *_, result = copied(tmp_path, {"a.csv": table})
    assert (result.out / "p1/r1/a.csv").read_text().endswith("8;8;removed\n")
