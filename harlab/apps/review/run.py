"""`review`: serve the page until it is stopped, or list the moments worth labelling."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd

from harlab.apps.review import folder
from harlab.apps.review.api import Api
from harlab.apps.review.background import Background
from harlab.apps.review.playback import Conversions
from harlab.apps.review.store import LabelStore
from harlab.apps.review.worker import AdvisorProcess
from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.report import server

log = logging.getLogger(__name__)


def review(
    data: str | Path,
    out: str | Path,
    model: str | Path | None = None,
    port: int = 0,
    streams: Sequence[str] = (),
    dataset: str | Path | None = None,
    trust: bool = False,
) -> None:
    """Prints the address of the labelling page, and serves it until it is interrupted.

    The labels go to the folder `out`, for `fit(data, dataset=out)`. Port 0 takes a free one.
    """
    with reviewing(data, out, model, port, streams, dataset, trust) as address:
        log.info("Open this address in a browser. Each edit is saved to %s; Ctrl-C stops.", out)
        print(address, flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(0.5)  # a signal that reaches another thread does not end a wait


@contextmanager
def reviewing(
    data: str | Path,
    out: str | Path,
    model: str | Path | None = None,
    port: int = 0,
    streams: Sequence[str] = (),
    dataset: str | Path | None = None,
    trust: bool = False,
    advisor: Callable[..., object] = AdvisorProcess,
) -> Iterator[str]:
    """Serves the page while the block runs, and yields its address."""
    if model is not None and model != "everyday" and not Path(model).exists():
        raise HarlabError(f"{model}: no such file or folder.")
    options = {"model": model and str(model), "streams": tuple(streams), "trust": trust}
    with folder.opened(Path(data), Path(out), dataset) as label_folder:
        for note in label_folder.notes:
            log.warning("%s", note)
        store = LabelStore(label_folder)
        with (
            closing(Background(store, advisor, **options)) as background,
            closing(Conversions()) as conversions,
            server.serving(Api(store, background, conversions, streams).routes(), port) as address,
        ):
            yield address


def list_moments(
    data: str | Path,
    seconds: float,
    out: str | Path | None = None,
    model: str | Path | None = None,
    streams: Sequence[str] = (),
    dataset: str | Path | None = None,
    trust: bool = False,
) -> pd.DataFrame:
    """With `out`, its labels count as done. Nothing is written to it."""
    from harlab.apps.review.listing import moments_to_label

    if out and not folder.has_labels(Path(out)):
        log.warning("%s holds no labels yet.", out)
        out = None
    labelled = open_dataset(data, out or dataset)
    return moments_to_label(
        labelled, seconds, model=str(model) if model else None, streams=streams, trust=trust
    )
