"""The model's side of the page: suggestions that follow the labels, and retraining."""

import logging
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harlab.apps.review import listing, picking, retraining
from harlab.apps.review.advice import Disagreement, Moment, Status, Suggestion
from harlab.apps.review.embeddings import Embeddings, embed
from harlab.apps.review.picking import Picker
from harlab.apps.review.predictions import Predictions, predictions_of
from harlab.apps.review.suggestions import Suggester
from harlab.errors import HarlabError
from harlab.recording import Dataset, Span, label_key

log = logging.getLogger(__name__)

_MOST_MOMENTS = 200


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
        self._complete = listing.completely_labelled(dataset, spans)
        self._new_names: Mapping[str, str] = {}
        self._given: Predictions | None = None
        self._model: Predictions | None = None
        self._advice: _Advice | None = None
        self._retraining: retraining.Retraining | None = None
        self._status, self._lock = Status(), threading.RLock()
        self._changed, self._is_closed = threading.Event(), False
        self._in_background(self._follow_the_labels)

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

    def classes_renamed(self, names: Mapping[str, str]) -> None:
        """`names` has the user's name for each `label_key` that a model may still give."""
        self._new_names = names
        self._changed.set()

    def timeline(self, recording: str) -> list[Suggestion]:
        if not (advice := self._advice):
            return []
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
            command = self._command(self._ready().embeddings)
            if self._retraining:
                raise HarlabError("A model is being trained already.")
            spans = [span for spans in self._spans.values() for span in spans if not span.mark]
            classes = {label_key(span.values["label"]) for span in spans if "label" in span.values}
            if command[0] == "fit" and len(classes) < 2:
                raise HarlabError("Label some moments of at least two classes first.")
            if not classes:
                raise HarlabError("Label or correct some moments first.")
            self._retraining = retraining.Retraining(command, self._out)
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

    def _in_background(self, work: Callable[[], None]) -> None:
        threading.Thread(target=self._reporting, args=[work], daemon=True).start()

    def _reporting(self, work: Callable[[], None]) -> None:
        """The page goes on without advice, and shows why."""
        try:
            work()
        except Exception as error:
            if not isinstance(error, HarlabError | OSError):
                log.exception("The advice failed.")
            self._update(progress=None, problem=str(error))
            if self._advice or work == self._follow_the_labels:
                self._update(activity="idle")

    def _open_given(self) -> None:
        given = predictions_of(self._start, self._dataset, self._streams, self._trust)
        self._model = self._given = given
        self._update(classes=tuple(given.classes))

    def _open_retrained(self, run: Path) -> None:
        self._model = predictions_of(run.resolve(), self._dataset, self._streams, self._trust)
        self._update(score=retraining.score_of(run), model=str(run))

    def _command(self, embeddings: Embeddings) -> list[str]:
        given = self._given if self._given and self._given.can_be_tuned else None
        streams = self._streams or (given and given.streams) or embeddings.streams
        model = self._start if given else None
        return retraining.command_for(model, self._data, self._out, streams, self._trust)

    def _follow_the_labels(self) -> None:
        embeddings = embed(self._dataset, self._streams, lambda done: self._update(progress=done))
        self._dataset = embeddings.readable_part_of(self._dataset)
        if embeddings.left_out:
            self._update(problem=f"{embeddings.why_left_out()} Then start harlab review again.")
        if self._start:
            self._reporting(self._open_given)
        if run := retraining.latest_run(self._out, self._start):
            self._reporting(lambda: self._open_retrained(run))
        self._update(command=shlex.join(["harlab", *self._command(embeddings)]))
        picker = Picker(embeddings)
        self._update(progress=None)
        while not self._is_closed:
            self._changed.clear()
            self._reporting(lambda: self._advise(embeddings, picker))
            self._changed.wait()

    def _advise(self, embeddings: Embeddings, picker: Picker) -> None:
        with self._lock:
            spans, model = dict(self._spans), self._model
        name = "your model" if model is self._given else "the retrained model"
        filled = listing.with_null_time(embeddings, spans, self._complete)
        suggester = Suggester(embeddings, filled, model.renamed(self._new_names) if model else {})
        has_span = listing.has_a_span(embeddings, spans)
        moments = islice(listing.moments(embeddings, picker, suggester, has_span), _MOST_MOMENTS)
        disagreements = suggester.disagreements(model.trained_on if model else [])
        advice = _Advice(embeddings, suggester, list(moments), disagreements)
        with self._lock:
            self._advice = advice
            self._update(
                version=self._status.version + 1,
                activity="suggesting" if self._changed.is_set() else "idle",
                source=_source(name if model else None, bool(suggester.is_labelled.any())),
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


def _source(model_name: str | None, has_labels: bool) -> str:
    if model_name:
        return f"Suggestions are from {model_name}{', and follow your labels' * has_labels}."
    if has_labels:
        return "Suggestions follow your labels to like work. Retrain for a model and its score."
    return "Label a few moments, and suggestions will follow."
