"""A study: the rows of a comparison, each a recipe on some streams."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from harlab.data.streams import named_streams
from harlab.dsp.channels import vectors
from harlab.errors import unknown
from harlab.models.recipes import find_config, shipped
from harlab.recording import Dataset, Signal
from harlab.settings import Settings, read_yaml


class StudyRow(Settings):
    name: str
    column: str | None = None
    """Rows that differ in this are laid out side by side."""
    config: str = "default"
    streams: tuple[str, ...] = ()
    """Names, or `@imu`, `@sensor`, `@skeleton`, `@video` and `@audio` for all streams of a kind."""
    set: dict[str, Any] = {}
    """Dotted recipe keys."""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.name, self.column)))


class Study(Settings):
    title: str = "Comparison"
    rows: tuple[StudyRow, ...] = Field(min_length=1)
    set: dict[str, Any] = {}
    """Dotted recipe keys for every row."""
    scores: dict[str, str] = {}
    """The keys of `metrics.json` to show, with their headings; by default the task's usual ones."""
    note: str | None = None

    @model_validator(mode="after")
    def _rows_differ(self) -> "Study":
        labels = [row.label for row in self.rows]
        if twice := next((label for label in labels if labels.count(label) > 1), None):
            raise ValueError(f"two rows are called {twice!r}, and their scores would be pooled")
        return self


def read_study(name: str | Path) -> Study:
    """One that `extends` a shipped study takes its keys, and adds to its `set`."""
    values = read_yaml(find_config(name, "study"))
    if (base := values.pop("extends", None)) is not None:
        if str(base) not in shipped("study"):
            raise unknown("study", str(base), shipped("study"))
        inherited = read_study(shipped("study")[base]).plain()
        settings = values.get("set", {})
        if isinstance(settings, dict):  # anything else is refused below
            settings = inherited["set"] | settings
        values = inherited | values | {"set": settings}
    return Study.parse(values, f"Study {name}")


def grid(configs: Sequence[str], subsets: Sequence[Sequence[str]]) -> Study:
    """Every recipe on every subset of streams."""
    configs, subsets = list(dict.fromkeys(configs)), list(dict.fromkeys(map(tuple, subsets)))
    stems = [Path(config).stem for config in configs]
    names = stems if len(set(stems)) == len(stems) else configs
    rows = [
        StudyRow(
            name=f"{name}: {' + '.join(subset)}" if subset else name,
            config=config,
            streams=tuple(subset),
        )
        for name, config in zip(names, configs, strict=True)
        for subset in subsets or [()]
    ]
    return Study(rows=tuple(rows))


def streams_of(row: StudyRow, dataset: Dataset, usable: Sequence[str]) -> list[str] | None:
    """The row's streams by name; None where `usable` has none of a kind that it asks for."""
    names: list[str] = []
    for wanted in row.streams:
        if not wanted.startswith("@"):
            names += named_streams(dataset, [wanted])
        elif matching := [name for name in usable if wanted[1:] in _kinds(dataset, name)]:
            names += matching
        else:
            return None
    return list(dict.fromkeys(names))


def _kinds(dataset: Dataset, name: str) -> set[str]:
    stream = next(r.streams[name] for r in dataset.recordings if name in r.streams)
    if stream.medium != "table":
        return {stream.medium}
    signal = stream.load()
    assert isinstance(signal, Signal)
    inertial = any(vector.quantity != "direction" for vector in vectors(name, signal.channels))
    return {signal.kind, "imu"} if inertial else {signal.kind}
