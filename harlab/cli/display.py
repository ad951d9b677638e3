"""Results as terminal tables."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from rich import box
from rich.console import Console
from rich.table import Table

from harlab.apps.inspect.tables import channels_of, coverage, tables
from harlab.errors import listing
from harlab.metrics.columns import as_text, tables_of

if TYPE_CHECKING:
    from harlab.settings import Settings
    from harlab.training.results import RunResult

_MOST_ROWS, _MOST_OF_A_KIND = 100, 5


def quiet_lightning() -> None:
    """Call it after importing Lightning, which sets these levels."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)


def _print(*parts: object) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 160
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(as_text, row))
    return table


def report(
    tables: Iterable[Sequence[Sequence[Any]]],
    notes: Sequence[str],
    folder: Path,
    most_rows: int | None = None,
) -> None:
    _print(
        *(_shortened(cells, most_rows, "the report has all") for cells in tables),
        *notes,
        f"Report: {folder / 'report.html'}",
    )


def scores(run: "RunResult | None") -> None:
    if run is None:  # under DDP, only the first process has a result
        return
    notes = run.metrics["notes"]
    if "calibration_error" in run.metrics:
        error = run.metrics["calibration_error"]
        notes = [f"Calibration error: {error:.3f}, the mean gap of confidence to accuracy", *notes]
    if "official_macro_f1" in run.metrics:
        notes = [f"Official macro F1: {run.metrics['official_macro_f1']:.3f}", *notes]
    report(tables_of(run.metrics).values(), notes, run.folder)


def recipe(settings: "Settings") -> None:
    print(yaml.safe_dump(settings.plain(), sort_keys=False), end="")


def pairs(facts: Mapping[str, object]) -> None:
    for name, value in facts.items():
        _print(f"{name}: {value:.3f}" if isinstance(value, float) else f"{name}: {value}")


def contents(facts: Mapping[str, Any]) -> None:
    """What `inspect` returns."""
    if "model" in facts:
        rows = ([s["name"], s["kind"], f"{s['rate']:g}", channels_of(s)] for s in facts["streams"])
        return _print(
            f"{facts['task'].capitalize()} (format {facts['format']}): "
            f"{facts['window']:g} s windows every {facts['hop']:g} s, {facts['run']} at a time",
            _table(["stream", "kind", "Hz", "channels"], rows),
            f"Captions: {listing(facts['classes'], 5)}"
            if facts["text_encoder"]
            else f"Classes: {listing(facts['classes'], 1000)}",
            *["It holds a pretrained motion encoder."] * bool(facts["pretrained_width"]),
            *["It reads one IMU of any name, worn anywhere."] * facts["reads_any_imu"],
        )
    if "format" in facts:  # a generator, or a motion encoder
        return pairs(facts)
    heading = (
        f"{len(facts['subjects'])} subjects, {len(facts['recordings'])} recordings: "
        + listing(facts["subjects"])
        if "recordings" in facts
        else f"{facts['subject']}/{facts['recording']}"
    )
    drawn = {
        name: _shortened(cells, _MOST_ROWS, "--json lists all")
        for name, cells in tables(facts, most_names=8).items()
    }
    _print(heading, drawn.pop("Streams"), coverage(facts), *drawn.values())
    for kind, texts in facts["findings"].items():
        _print(f"{kind}:", *(f"  {text}" for text in texts[:_MOST_OF_A_KIND]))
        if len(texts) > _MOST_OF_A_KIND:
            _print(f"  ... and {len(texts) - _MOST_OF_A_KIND} more; --json lists all.")


def _shortened(cells: Sequence[Sequence[object]], most_rows: int | None, where: str) -> Table:
    """`where` tells how to see the rows that are left out."""
    header, *rows = cells
    table = _table([str(name) for name in header], rows[:most_rows])
    if left_out := len(rows) - table.row_count:
        table.caption = f"... and {left_out} more; {where}."
    return table
