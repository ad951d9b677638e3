"""A run on Weights & Biases. Nothing here is imported, and nothing connects, without `--wandb`."""

import logging
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harlab.metrics.columns import flat, tables_of
from harlab.report import figures, page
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
        given = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
        return cls(project=project, group=group, id=given or uuid.uuid4().hex[:12])


class Tracker:
    def __init__(self, where: Destination, folder: Path, config: Mapping[str, Any]) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        folder.mkdir(exist_ok=True)
        entity, _, project = where.project.rpartition("/")
        options: dict[str, Any] = {
            "entity": entity or None,
            "project": project,
            "group": where.group,
            "id": where.id,
            "name": folder.resolve().name,
            "dir": folder,
            "config": dict(config),
            "settings": {
                "console": "off",
                "quiet": True,
                "init_timeout": CONNECT_SECONDS,
                "finish_timeout": UPLOAD_SECONDS,
            },
        }
        try:
            self._run = wandb.init(**options, resume="allow")
        except wandb.Error as error:
            log.warning(
                "wandb is not available (%s). The run is logged offline: upload it later with "
                "`wandb sync %s`.",
                str(error).strip().splitlines()[0],
                folder / "wandb" / "latest-run",
            )
            wandb.teardown()
            self._run = wandb.init(**options, mode="offline")
        self._run.define_metric("*", step_metric="epoch")

    def epoch(self, row: Mapping[str, float]) -> None:
        self._run.log(dict(row))

    def results(self, metrics: Mapping[str, Any], views: Sequence[View], checkpoint: Path) -> None:
        import wandb
        from plotly.graph_objects import Figure

        tables = tables_of(metrics)
        if examples := metrics.get("examples"):
            tables["examples"] = [list(examples[0]), *([*own.values()] for own in examples)]
        view = max(views, key=lambda own: len(own.predicted))
        drawn = {"timeline": figures.timeline(view, figures.colours([*page.names_in([view])]))}
        if "confusion" in metrics:
            drawn["confusion"] = figures.confusion(**metrics["confusion"])
        logged: dict[str, Any] = {name: wandb.Plotly(Figure(own)) for name, own in drawn.items()}
        scores = {name: own for name, own in flat(metrics).items() if isinstance(own, float)}
        logged |= {f"{metrics['split']}/{name}": own for name, own in scores.items()}
        self.files(tables, checkpoint, logged)

    def files(
        self, tables: Mapping[str, list], checkpoint: Path | None, more: Mapping[str, Any] = {}
    ) -> None:
        import wandb

        named = {re.sub(r"\W+", "_", name.lower()): own for name, own in tables.items()}
        self._run.log(
            {**more, **{k: wandb.Table(columns=own[0], data=own[1:]) for k, own in named.items()}}
        )
        if checkpoint:
            artifact = wandb.Artifact(f"model-{self._run.id}", "model")
            artifact.add_file(str(checkpoint))
            self._run.log_artifact(artifact)

    def close(self, failed: bool) -> None:
        self._run.finish(int(failed))
