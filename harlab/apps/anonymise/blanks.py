"""The table of `--blank`: the seconds that a person wants covered and silenced whole."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harlab.apps.anonymise.footage import tracks_of
from harlab.apps.anonymise.private import Untreatable
from harlab.errors import HarlabError
from harlab.io.tables.table import read_table
from harlab.recording import Interval


def read_blanks(path: Path) -> dict[str, list[Interval]]:
    """By each file's path within the copy."""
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
        name = name.replace("\\", "/").removeprefix("./")
        blanks.setdefault(name, []).append((float(start), float(end)))
    return blanks


def check_blanks(
    table: Path, blanks: Mapping[str, Sequence[Interval]], footage: Mapping[str, Path]
) -> None:
    """A row that blanks nothing would let through what it was meant to hide.

    No other file is suggested for an unknown one, as blanking that would not help.
    """
    for name, intervals in blanks.items():
        if name not in footage:
            raise HarlabError(
                f"{table}: neither the originals nor the copy have the video or sound file {name}. "
                "Correct its path, or delete the row if the file is gone."
            )
        try:
            timings = tracks_of(footage[name])[0].values()
        except (Untreatable, HarlabError):
            continue  # it will be left out
        first, last = min(t.start for t in timings), max(t.end for t in timings)
        for start, end in intervals:
            if start >= last or end <= first:
                raise HarlabError(
                    f"{table}: {start:g} to {end:g} s is outside {name}, which runs from "
                    f"{first:g} to {last:g} s. Give the file's own seconds."
                )
