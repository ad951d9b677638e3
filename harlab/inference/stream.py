"""Lines of CSV to decisions, as they come."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harlab.inference.live import Live, one_thread
from harlab.io.description import Description, read_description
from harlab.io.tables.rows import IncomingRows


def stream(
    model: str | Path,
    lines: Iterable[str],
    streams: Sequence[str] = (),
    dataset: str | Path | None = None,
    trust: bool = False,
) -> Iterator[dict[str, Any]]:
    description = read_description(Path(), dataset) if dataset else Description()
    rows = IncomingRows.described(lines, description, streams)
    live = Live(model, rows.columns, streams, dataset, trust)
    with one_thread():
        for time, values in rows:
            yield from live.push(time, values)
        yield from live.close()
