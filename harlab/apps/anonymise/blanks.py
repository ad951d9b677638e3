"""The table of `--blank`: the seconds that a person wants covered and silenced whole."""

from collections.abc import Collection
from pathlib import Path

from harlab.errors import HarlabError, unknown
from harlab.io.tables.table import read_table
from harlab.recording import Interval


def read_blanks(path: Path, footage: Collection[str]) -> dict[str, list[Interval]]:
    """`footage` has the paths of the video and sound files within the copy."""
    table = read_table(
        path, lambda names: {"file", "start", "end"} <= {*names}, "columns file, start and end."
    )
    starts, ends = table.numbers("start"), table.numbers("end")
    if starts is None or ends is None or starts.isna().any() or ends.isna().any():
        raise HarlabError(f"{path}: every start and end should be a number of seconds, as in 12.5.")
    if (is_backwards := ends <= starts).any():
        raise table.error("end", is_backwards, "is not after its start.")
    blanks: dict[str, list[Interval]] = {}
    for name, start, end in zip(table.text("file"), starts, ends, strict=True):
        if (name := name.replace("\\", "/").removeprefix("./")) not in footage:
            raise HarlabError(f"{path}: {unknown('video or sound file', name, footage)}")
        blanks.setdefault(name, []).append((float(start), float(end)))
    return blanks
