"""A damaged file of any format is read, passed over or refused by name; nothing else happens."""

import contextlib
import tempfile
from pathlib import Path

import format_files as files
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import recording_of

from harlab.errors import HarlabError

TEXTS = {
    "ACC.csv": files.e4(32, [0, 1], [2, 3], [64, 63]),
    "EDA.csv": files.e4(4, [0.5, 0.25]),
    "IBI.csv": f"{files.START}.000000, IBI\n0.75,0.75\n1.5,0.75\n",
    "tags.csv": f"{files.START}.25\n{files.START}.75\n",
    "Gravity.csv": files.sensor_logger(9.8, rate=5),
    "Metadata.csv": files.sensor_logger_export("ios")["Metadata.csv"],
    "walk.trc": files.trc(3),
    "via.csv": files.VIA,
    "timeline1.json": files.TIMELINE,
    "tiers.txt": files.TIER_COLUMNS,
    "tabs.txt": "work\t00:00:00.100\t0.1\t00:00:00.500\t0.5\tsaw\n" * 2,
}
FILES = {name: text.encode() for name, text in TEXTS.items()}
FILES |= {"a.cwa": files.cwa(3), "a.bin": files.geneactiv(2), "a.gt3x": files.gt3x(2)}
PIECES = [b"", b"\0", b"\n", b"\t", b",", b";", b'"', b"-", b"0", b"9" * 30, b"1e999", b"nan", b"{"]
PIECES += [b"]", b"null", b"\xff", b":", b"x"]
EDITS = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 3, 20, 10**6]), st.sampled_from(PIECES))


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_a_damaged_file_never_crashes_its_reader(name, edits):
    content = FILES[name]
    for place, removed, piece in edits:
        at = int(place * len(content))
        content = content[:at] + piece + content[at + removed :]
    export = {"Accelerometer.csv": files.sensor_logger(0.5, rate=20), name: content}
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(HarlabError):
        recording = recording_of(Path(folder), export, "labels: {rate: 10}")
        for stream in recording.streams.values():
            with contextlib.suppress(HarlabError):
                signal = stream.load()
                assert signal.values.shape == (len(signal.times), len(signal.channels))
        assert all(span.start <= span.end for span in recording.spans())
