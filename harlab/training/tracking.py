"""A run on Weights & Biases, through Lightning's `WandbLogger`.

Without `--wandb`, wandb is not imported and nothing connects.
"""

import logging
import os
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger

from harlab.metrics.columns import tables_of
from harlab.report import confidence, figures, page
from harlab.report.figures import View
from harlab.settings import Settings

log = logging.getLogger(__name__)

CONNECT_SECONDS = 20
UPLOAD_SECONDS = 120


class Destination(Settings):
    """Kept in `config.yaml`, so that a resumed run is the same run."""

    project: str
    group: str | None = None
    id: str

    @classmethod
    def new(cls, project: str, group: str | None = None) -> "Destination":
        """A sweep's agent chooses the id."""
        sweep_id = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
        return cls(project=project, group=group, id=sweep_id or uuid.uuid4().hex[:12])


@contextmanager
def wandb_run(
    destination: Destination | None, folder: Path, config: Mapping[str, Any]
) -> Iterator[WandbLogger | None]:
    """The run ends with the block, and is marked as failed if the block raises."""
    if destination is None:
        yield None
        return
    logger, status = _connect(destination, folder, config), 1
    try:
        yield logger
        status = 0
    finally:
        logger.experiment.finish(status)


def _connect(destination: Destination, folder: Path, config: Mapping[str, Any]) -> WandbLogger:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    def start(**options: Any) -> WandbLogger:
        entity, _, project = destination.project.rpartition("/")
        settings = {"console": "off", "quiet": True}
        settings |= {"init_timeout": CONNECT_SECONDS, "finish_timeout": UPLOAD_SECONDS}
        logger = WandbLogger(
            name=folder.resolve().name,
            save_dir=folder,
            id=destination.id,
            project=project,
            entity=entity or None,
            group=destination.group,
            config=dict(config),
            settings=settings,
            **options,
        )
        assert logger.experiment  # it connects on first use
        return logger

    folder.mkdir(exist_ok=True)
    try:
        # `wandb.init` would wait at the login prompt without a limit.
        offline = wandb.setup().settings.mode in ("offline", "dryrun", "disabled")
        if offline or wandb.login(timeout=CONNECT_SECONDS, verify=False):
            return start()
        problem = "nobody is logged in"
    except wandb.Error as error:
        problem = str(error).strip().splitlines()[0]
    log.warning(
        "wandb is not available (%s). The run is logged offline: upload it later with "
        "`wandb sync %s`.",
        problem,
        folder / "wandb" / "latest-run",
    )
    wandb.teardown()
    return start(mode="offline", resume=None)


def log_results(
    logger: WandbLogger, metrics: Mapping[str, Any], views: Sequence[View], checkpoint: Path
) -> None:
    """A run's figures, tables and model."""
    import wandb
    from plotly.graph_objects import Figure

    view = max(views, key=lambda candidate: len(candidate.predicted))
    plots = {"timeline": figures.timeline(view, figures.colours([*page.labels_in([view])]))}
    if "confusion" in metrics:
        plots["confusion"] = figures.confusion(**metrics["confusion"])
    if "reliability" in metrics:
        plots["reliability"] = confidence.reliability(metrics["reliability"])
    logger.experiment.log({name: wandb.Plotly(Figure(plot)) for name, plot in plots.items()})
    tables = tables_of(metrics)
    if examples := metrics.get("examples"):
        tables["examples"] = [list(examples[0]), *(list(row.values()) for row in examples)]
    log_files(logger, tables, checkpoint)


def log_files(logger: WandbLogger, tables: Mapping[str, list], checkpoint: Path | None) -> None:
    """Each table's first row is its header."""
    for name, (header, *rows) in tables.items():
        logger.log_table(re.sub(r"\W+", "_", name.lower()), header, rows)
    if checkpoint:
        logger.experiment.log_artifact(checkpoint, f"model-{logger.version}", "model")
