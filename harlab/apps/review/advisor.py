"""The model's side of the page: suggestions that follow the labels, and retraining."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harlab.apps.review import listing, picking, retraining
from harlab.apps.review.advice import Disagreement, Moment, Status, Suggestion
from harlab.apps.review.embeddings import Embeddings, embed
from harlab.apps.review.picking import Picker
from harlab.apps.review.suggestions import Suggester, Timelines
from harlab.data import people
from harlab.data.spec import Spec
from harlab.errors import HarlabError
from harlab.inference.predictor import load
from harlab.models.classifier import Classifier
from harlab.recording import Dataset, Span, label_key

log = logging.getLogger(__name__)

_MOST_MOMENTS = 200


@dataclass(frozen=True)
class _Model:
    name: str
    spec: Spec
    timelines: Timelines
    can_be_tuned: bool


@dataclass(frozen=True)
class _Advice:
    """For one state of the labels and the model."""

    embeddings: Embeddings
    suggester: Suggester
    moments: list[Moment]
    disagreements: list[Disagreement]
    timelines: dict[str, list[Suggestion]] = field(default_factory=dict)
    """Filled as they are asked for."""


class Advisor:
    """Its methods return at once, with the latest advice. Threads of its own do the work."""

    def __init__(
        self,
        dataset: Dataset,
        data: Path,
        out: Path,
        spans: Mapping[str, Sequence[Span]],
        model: str | None = None,
        streams: Sequence[str] = (),
        trust: bool = False,
    ) -> None:
        """`data` is the path of `dataset`, `out` its label folder, and `spans` are by recording."""
        self._dataset, self._data, self._out = dataset, data, out
        self._spans, self._streams, self._trust = dict(spans), streams, trust
        self._start = str(Path(model).resolve()) if model and Path(model).exists() else model or ""
        self._given: _Model | None = None
        self._model: _Model | None = None
        self._advice: _Advice | None = None
        self._retraining: retraining.Retraining | None = None
        self._status, self._lock = Status(), threading.RLock()
        self._changed, self._is_closed = threading.Event(), False
        self._thread = self._in_background(self._follow_the_labels)

    # What the page asks

    def status(self) -> Status:
        with self._lock:
            if self._retraining:
                return replace(self._status, activity="retraining")
            return self._status

    def labels_changed(self, recording: str, spans: Sequence[Span]) -> None:
        with self._lock:
            self._spans[recording] = spans
            self._changed.set()
            if self._advice:
                self._update(activity="suggesting")

    def timeline(self, recording: str) -> list[Suggestion]:
        if not (advice := self._advice):
            return list(self._model.timelines.get(recording, ())) if self._model else []
        if recording not in advice.timelines:
            index = advice.embeddings.recordings.index(recording)
            advice.timelines[recording] = advice.suggester.timeline(index)
        return advice.timelines[recording]

    def moments(self, count: int) -> list[Moment]:
        """The advice may be a few edits old, so what was labelled since is left out here."""

        def is_open(moment: Moment) -> bool:
            middle = (moment.start + moment.end) / 2
            spans = self._spans.get(moment.recording, ())
            return not any(span.start <= middle < span.end and not span.mark for span in spans)

        return list(islice(filter(is_open, self._advice.moments), count)) if self._advice else []

    def similar(self, recording: str, start: float, end: float, count: int) -> list[Moment]:
        embeddings = self._ready().embeddings
        index = embeddings.recordings.index(recording)
        example = embeddings.during(index, start, max(end, start + 1))
        if not example:
            names = " or ".join(embeddings.streams)
            raise HarlabError(f"This moment has no signal of {names} to compare by.")
        has_span = listing.has_a_span(embeddings, dict(self._spans))
        return list(islice(picking.similar(embeddings, example, has_span), count))

    def disagreements(self, count: int) -> list[Disagreement]:
        return self._advice.disagreements[:count] if self._advice else []

    def retrain(self) -> None:
        with self._lock:
            streams = self._ready().embeddings.streams
            if self._retraining:
                raise HarlabError("A model is being trained already.")
            spans = [span for spans in self._spans.values() for span in spans if not span.mark]
            classes = {label_key(span.values["label"]) for span in spans if "label" in span.values}
            given = self._given if self._can_tune() else None
            if len(classes) < (1 if given else 2):
                raise HarlabError("Label some moments of at least two classes first.")
            if given and not self._streams and not given.spec.reads_any_imu:
                streams = [name for name in given.spec.streams if name in self._dataset.streams]
            command = ["finetune", self._start] if given else ["fit"]
            options = ["--streams", *(self._streams or streams)] + ["--trust"] * self._trust
            self._retraining = retraining.Retraining(command, self._data, self._out, options)
            self._update(progress=0.0, problem="")
        self._in_background(self._finish_retraining)

    def stop_retraining(self) -> None:
        if running := self._retraining:
            running.stop()

    def close(self) -> None:
        self._is_closed = True
        self.stop_retraining()
        self._changed.set()

    # The work

    def _ready(self) -> _Advice:
        if not self._advice:
            waiting = "The recordings are still being prepared. Try again in a moment."
            raise HarlabError(self._status.problem or waiting)
        return self._advice

    def _update(self, **fields: object) -> None:
        with self._lock:
            self._status = replace(self._status, **fields)  # type: ignore[arg-type]

    def _in_background(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._reporting, args=[work], daemon=True)
        thread.start()
        return thread

    def _reporting(self, work: Callable[[], None]) -> None:
        """The page goes on without advice, and shows why."""
        try:
            work()
        except Exception as error:
            if not isinstance(error, HarlabError | OSError):
                log.exception("The advice failed.")
            self._update(activity="idle", progress=None, problem=str(error))

    def _open(self, path: str | Path, name: str) -> _Model:
        predictor = load(path, self._trust)
        timelines = listing.timelines_by(predictor, self._dataset, self._streams)
        return _Model(name, predictor.spec, timelines, isinstance(predictor.model, Classifier))

    def _open_given(self) -> None:
        self._model = self._given = self._open(self._start, f"the model {Path(self._start).name}")
        classes = self._given.spec.classes if not self._given.spec.text_encoder else ()
        self._update(classes=classes, version=self._status.version + 1)

    def _open_retrained(self, run: Path) -> None:
        self._model = self._open(run, "the retrained model")
        self._update(score=retraining.score_of(run), model=str(run))

    def _can_tune(self) -> bool:
        """Where the labels are on the model's own training recordings, it is trained anew."""
        if not (given := self._given) or not given.can_be_tuned:
            return False
        dataset = self._dataset
        labelled = tuple(r for r in dataset.recordings if self._spans.get(str(r)))
        subjects = {recording.subject for recording in labelled}
        return not given.spec.trained_on or not people.known_people(
            replace(dataset, recordings=labelled),
            given.spec,
            subjects,
            given.spec.streams,
            subjects,
        )

    def _follow_the_labels(self) -> None:
        if self._start:
            self._reporting(self._open_given)
        if run := retraining.latest_run(self._out, self._start):
            self._reporting(lambda: self._open_retrained(run))
        self._update(activity="preparing")
        embeddings = embed(self._dataset, self._streams, lambda done: self._update(progress=done))
        picker = Picker(embeddings)
        self._update(progress=None)
        while not self._is_closed:
            self._changed.clear()
            self._reporting(lambda: self._advise(embeddings, picker))
            self._changed.wait()

    def _advise(self, embeddings: Embeddings, picker: Picker) -> None:
        with self._lock:
            spans, model = dict(self._spans), self._model
        suggester = Suggester(embeddings, spans, model.timelines if model else {})
        has_span = listing.has_a_span(embeddings, spans)
        moments = islice(listing.moments(embeddings, picker, suggester, has_span), _MOST_MOMENTS)
        disagreements = suggester.disagreements(list(model.spec.trained_on) if model else [])
        advice = _Advice(embeddings, suggester, list(moments), disagreements)
        with self._lock:
            self._advice = advice
            self._update(
                version=self._status.version + 1,
                activity="suggesting" if self._changed.is_set() else "idle",
                source=_source(model, bool(suggester.is_labelled.any())),
            )

    def _finish_retraining(self) -> None:
        assert self._retraining
        try:
            run = self._retraining.wait(self._start, lambda done: self._update(progress=done))
            if run:
                self._open_retrained(run)
                self._update(activity="suggesting")
                self._changed.set()
        finally:
            with self._lock:
                self._retraining = None
                self._update(progress=None)


def _source(model: _Model | None, has_labels: bool) -> str:
    if model:
        return f"Suggestions are from {model.name}{', and follow your labels' * has_labels}."
    if has_labels:
        return "Suggestions follow your labels to like work. Retrain for a model and its score."
    return "Label a few moments, and suggestions will follow."
