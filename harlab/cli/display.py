"""Results as terminal tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from harlab.errors import listing
from harlab.metrics.columns import as_text, tables_of


def _print(*things: object) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    for thing in things:
        console.print(thing, soft_wrap=isinstance(thing, str))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(as_text, row))
    return table


def report(tables: Iterable[Sequence[Sequence[Any]]], notes: Sequence[str], folder: Path) -> None:
    shown = (_table(cells[0], cells[1:]) for cells in tables)
    _print(*shown, *notes, f"Report: {folder / 'report.html'}")


def scores(metrics: Mapping[str, Any], folder: Path) -> None:
    official = [
        f"Official macro F1: {own:.3f}"
        for key, own in metrics.items()
        if key == "official_macro_f1"
    ]
    report(tables_of(metrics).values(), [*official, *metrics["notes"]], folder)


def pairs(found: Mapping[str, object]) -> None:
    shown = (f"{value:.3f}" if isinstance(value, float) else value for value in found.values())
    _print(*(f"{name}: {value}" for name, value in zip(found, shown, strict=True)))


def _channels(stream: Mapping[str, Any]) -> str:
    if stream.get("backbone") or stream.get("motion"):
        return " and ".join(filter(None, [stream["backbone"], stream["motion"] and "motion"]))
    pairs = zip(stream["channels"], stream["units"], strict=True)
    return listing((f"{name} ({unit})" if unit else name for name, unit in pairs), 9)


def contents(found: Mapping[str, Any]) -> None:
    if "model" in found:
        rows = ([s["name"], s["kind"], f"{s['rate']:g}", _channels(s)] for s in found["streams"])
        _print(
            f"{found['task'].capitalize()} (format {found['format']}): "
            f"{found['window']:g} s windows every {found['hop']:g} s, {found['run']} at a time",
            _table(["stream", "kind", "Hz", "channels"], rows),
            f"Captions: {listing(found['classes'], 5)}"
            if found["text_encoder"]
            else f"Classes: {listing(found['classes'], 1000)}",
        )
        return
    if "columns" in found:
        return pairs(found)
    several = "recordings" in found
    _print(
        f"{len(found['subjects'])} subjects, {len(found['recordings'])} recordings: "
        + listing(found["subjects"])
        if several
        else f"{found['subject']}/{found['recording']}",
        _table(
            ["stream", "kind", "recordings", "Hz", "seconds", "gaps", "channels"],
            (
                [
                    stream["name"],
                    stream["kind"],
                    stream.get("recordings", 1),
                    " to ".join(
                        dict.fromkeys(
                            f"{r:.4g}" for r in stream.get("rate_range", [stream["rate"]])
                        )
                    ),
                    f"{stream['duration']:.1f}",
                    len(stream["gaps"]),
                    _channels(stream),
                ]
                for stream in found["streams"]
            ),
        ),
        f"{found['spans']} spans cover {found['label_coverage']:.0%} of {found['duration']:.1f} s.",
    )
    if found["labels"]:
        _print(
            _table(
                ["label", "seconds"], ([name, f"{s:.1f}"] for name, s in found["labels"].items())
            )
        )
    flaws = [
        f"{recording['subject']}/{recording['recording']}, {stream['name']}: {flaw}"
        for recording in found.get("recordings", [found])
        for stream in recording["streams"]
        for flaw in _flaws(stream)
    ]
    _print(*flaws[:20], *[f"... and {len(flaws) - 20} more; --json lists all."] * (len(flaws) > 20))


def _flaws(stream: Mapping[str, Any]) -> Iterable[str]:
    if stream["gaps"]:
        yield "no signal " + listing(
            (f"from {start:g} to {end:g} s" for start, end in stream["gaps"]), 3
        )
    if stream["retimed_or_dropped"]:
        yield f"{stream['retimed_or_dropped']} repeated or backward timestamps were put in order"
    if stream["constant_channels"]:
        yield f"{listing(stream['constant_channels'])} never changes"
    if stream["empty_cells"]:
        yield f"empty cells in {listing(stream['empty_cells'])}"
