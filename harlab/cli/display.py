"""Results as terminal tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from harlab.apps.inspect.tables import channels_of, coverage, tables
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
    notes = metrics["notes"]
    if "official_macro_f1" in metrics:
        notes = [f"Official macro F1: {metrics['official_macro_f1']:.3f}", *notes]
    report(tables_of(metrics).values(), notes, folder)


def pairs(found: Mapping[str, object]) -> None:
    shown = (f"{value:.3f}" if isinstance(value, float) else value for value in found.values())
    _print(*(f"{name}: {value}" for name, value in zip(found, shown, strict=True)))


def contents(found: Mapping[str, Any]) -> None:
    if "model" in found:
        rows = ([s["name"], s["kind"], f"{s['rate']:g}", channels_of(s)] for s in found["streams"])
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
    heading = (
        f"{len(found['subjects'])} subjects, {len(found['recordings'])} recordings: "
        + listing(found["subjects"])
        if "recordings" in found
        else f"{found['subject']}/{found['recording']}"
    )
    shown = {name: _table(cells[0], cells[1:101]) for name, cells in tables(found).items()}
    flaws = found["flaws"]
    more = [f"... and {len(flaws) - 20} more; --json lists all."] * (len(flaws) > 20)
    _print(heading, shown.pop("Streams"), coverage(found), *shown.values(), *flaws[:20], *more)
