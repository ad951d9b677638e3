"""Damaged files are read or refused. `HARLAB_FUZZ=5000` tries that many of each."""

import gzip
import io
import os
import random
import re
import warnings
import zipfile

import device_tables
import exports
import numpy as np
import pytest
from samples import write

from harlab.datasets import open_dataset
from harlab.errors import HarlabError

POSE = exports.posed(3, right_elbow=("y", -40))
PLAIN = "time,acc_x,label\n" + exports.lines((n / 10, n, "ab"[n > 4]) for n in range(10))
SEEDS = exports.LABELS | {
    "plain.csv": PLAIN,
    "dates.csv": "date;time;a\n15.03.2024;10:00:00,5;1,5\n15.03.2024;10:00:01;2\n",
    "long.csv": "subject,time,a,label\nx,0,1,a\nx,1,1,a\ny,0,2,b\ny,1,2,b\n",
    "phone.txt": exports.android("Acc", 10**15, 5),
    "plux.txt": exports.opensignals(
        "plux", ["nSeq", "DI", *["XYZ"] * 3], 100, [(n, 0, 1, 2, 3) for n in range(5)]
    ),
    "dot.csv": exports.movella(0)[:300],
    "mtw.txt": exports.xsens(0)[:200],
    "shimmer.csv": exports.shimmer()[:400],
    "suit.mvnx": exports.mvnx(POSE),
    "bare.mvnx": exports.mvnx(POSE, positions=False),
    "suit.bvh": exports.bvh(POSE),
    "suit.xlsx": exports.mvn_workbook(POSE, [["0-1", "1- Cut"]]),
    "table.xlsx": exports.workbook({"a": [["time", "a"], [0, 1], [1, 2]]}),
    "log.csv.gz": gzip.compress(PLAIN.encode(), mtime=0),
    "log.zip": exports.zipped({"log.csv": PLAIN}),
}
SEEDS |= {name: text for name, (text, _) in device_tables.EXPORTS.items()} | {
    "nilspod.csv": device_tables.nilspod(),
    "two.csv": device_tables.witmotion("a", "b"),
    "titled.csv": "rate: 50 Hz\nstart: 2024-03-04 10:00\n" + "1 2 3\n" * 9,
    "units.csv": "time_ms,ax,ay,az\n"
    + exports.lines((n * 20 % 2**16, f"{n} g", 0, "1;") for n in range(3270, 3285)),
}
BAD_TOKENS = [
    b"",
    b"-1",
    b"0",
    b"1e400",
    b"nan",
    b"9" * 25,
    b"1e30",
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b"\t",
    b",",
    b"{",
    b"}",
    b"<",
    b"[]",
    b"null",
]


def mangled(content, rng):
    for _ in range(rng.randint(1, 3)):
        word = rng.choice(list(re.finditer(rb"[\w.]+|.|$", content, re.DOTALL)))
        before, after, lines = content[: word.start()], content[word.end() :], content.split(b"\n")
        line = rng.randrange(len(lines))
        content = rng.choice(
            [before + rng.choice(BAD_TOKENS) + after] * 4
            + [
                before,
                b"\n".join(lines[:line] + lines[line + 1 :]),
                b"\n".join(lines[: line + 1] + lines[line:]),
            ]
        )
    return content


def mangled_inside(content, rng):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice([member for member in files if "sheet" in member or "workbook" in member])
    return exports.zipped(files | {name: mangled(files[name], rng)})


@pytest.mark.parametrize("name", SEEDS)
def test_no_damage_gives_a_traceback_or_an_impossible_signal(tmp_path, name):
    seed = SEEDS[name] if isinstance(SEEDS[name], bytes) else SEEDS[name].encode()
    if name in exports.LABELS:
        write(tmp_path / "signal.csv", "time,a\n0,1\n1,2\n")
    for number in range(int(os.environ.get("HARLAB_FUZZ", "20"))):
        damage = mangled_inside if name.endswith(".xlsx") and number % 4 else mangled
        write(tmp_path / name, damage(seed, random.Random(number)))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                for recording in open_dataset(tmp_path).recordings:
                    for signal in (stream.load() for stream in recording.streams.values()):
                        assert np.isfinite(signal.times).all()
                        assert signal.events or (np.diff(signal.times) > 0).all()
                        assert np.isfinite(signal.values).any(0).all()
                        assert not np.isinf(signal.values).any()
                    assert all(span.start <= span.end for span in recording.spans())
        except HarlabError as error:
            assert str(tmp_path) in str(error)
