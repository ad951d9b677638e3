"""Lines of CSV to decisions, as they come."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from harlab.inference.live import Live
from harlab.io.description import Description, StreamDescription, read_description
from harlab.io.tables.rows import IncomingRows


def stream(
    model: str | Path,
    lines: Iterable[str],
    streams: Sequence[str] = (),
    dataset: str | Path | None = None,
    trust: bool = False,
) -> Iterator[dict[str, Any]]:
    """All rows share one time column, which `dataset` describes under any of the streams."""
    description = read_description(Path(), dataset) if dataset else Description()
    timed = (
        options
        for name, options in description.streams.items()
        if (not streams or name in streams)
        and (options.time or options.time_unit or options.date_order)
    )
    rows = IncomingRows(lines, next(timed, StreamDescription()), description.timezone)
    live, threads = Live(model, rows.columns, streams, dataset, trust), torch.get_num_threads()
    torch.set_num_threads(1)  # one window is too little work for several threads
    try:
        for time, values in rows:
            yield from live.push(time, values)
        yield from live.close()
    finally:
        torch.set_num_threads(threads)
