"""What a trained model says of the recordings. Once it is cached, it needs no torch."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from harlab.apps.review.advice import Suggestion
from harlab.apps.review.embeddings import key_of
from harlab.apps.review.suggestions import Timelines
from harlab.data.cache import Entry, Facts
from harlab.io.archives import version_of
from harlab.recording import Dataset, label_key


class Predictions(NamedTuple):
    timelines: dict[str, list[Suggestion]]
    """By recording."""
    classes: Sequence[str]
    streams: Sequence[str]
    """Those that the model reads by name, and that the data has."""
    trained_on: Sequence[str]
    can_be_tuned: bool

    def renamed(self, names: Mapping[str, str]) -> Timelines:
        """`names` has the new name for each old `label_key`."""
        return {
            recording: [
                row._replace(label=names.get(label_key(row.label), row.label)) for row in rows
            ]
            for recording, rows in self.timelines.items()
        }


def predictions_of(
    model: str | Path, dataset: Dataset, streams: Sequence[str], trust: bool
) -> Predictions:
    """Of `streams`, the model reads those that it knows. It refuses if that is none."""
    files = [path for path in (Path(model), Path(model) / "model.ckpt") if path.is_file()]
    source = str(model), list(map(version_of, files)), version("harlab")
    key = "predictions", source, key_of(dataset, streams)
    facts = Entry(key, lambda _: _predicted(model, dataset, streams, trust)).facts
    timelines: dict[str, list[Suggestion]] = {}
    for subject, recording, *row in facts["rows"]:
        timelines.setdefault(f"{subject}/{recording}", []).append(Suggestion(*row))
    return Predictions(timelines, *(facts[name] for name in Predictions._fields[1:]))


def _predicted(model: str | Path, dataset: Dataset, streams: Sequence[str], trust: bool) -> Facts:
    from harlab.inference.predictor import load
    from harlab.models.classifier import Classifier

    predictor = load(model, trust)
    spec, is_classifier = predictor.spec, isinstance(predictor.model, Classifier)
    named = [] if spec.reads_any_imu else [s for s in spec.streams if dataset.has_stream(s)]
    if not spec.reads_any_imu:
        streams = [name for name in streams if name.casefold() in named] or streams
    rows = predictor.predict(dataset, streams).to_numpy().tolist()
    return {
        "rows": rows,
        "classes": () if spec.text_encoder else spec.classes,
        "streams": named,
        "trained_on": list(spec.trained_on),
        "can_be_tuned": is_classifier,
    }
