"""The spans that a checkpoint finds, in place of labelled ones."""

from collections.abc import Sequence
from pathlib import Path

from harlab.data import corrections
from harlab.inference.predictor import load
from harlab.recording import MODEL_LABELLED, Dataset, Recording, Span, label_key
from harlab.training.results import correction_table


class Prediction:
    """`corrected` and `correction_table` say what was done to the model's input."""

    def __init__(self, dataset: Dataset, checkpoint: Path, trust: bool) -> None:
        predictor, recordings = load(checkpoint, trust), dataset.recordings
        tracks = predictor.read(recordings, predictor.streams_for(recordings, ()))
        timeline = predictor.timeline(recordings, predictor.outputs(recordings, tracks))
        self.corrected = corrections.summary(recordings, tracks)
        self.correction_table = correction_table(recordings, tracks)
        classes = set(map(label_key, predictor.spec.classes))
        self._spans: dict[str, list[Span]] = {}
        for subject, recording, start, end, label, confidence in timeline.to_numpy():
            values = {"label": label, MODEL_LABELLED: f"label by {checkpoint.name}"}
            if label_key(label) not in classes:  # a class is no `Span.mark`, whatever its name
                values["confidence"] = str(confidence)
            self._spans.setdefault(f"{subject}/{recording}", []).append(Span(start, end, values))

    def spans(self, recording: Recording, labelled: Sequence[Span]) -> list[Span]:
        """Each predicted span takes the rating of the labelled span that contains its middle."""
        rated, spans = [span for span in labelled if "rating" in span.values], []
        for span in self._spans.get(str(recording), []):
            middle = (span.start + span.end) / 2
            match = next((other for other in rated if other.start <= middle < other.end), None)
            rating = {"rating": match.values["rating"]} if match else {}
            spans.append(Span(span.start, span.end, {**span.values, **rating}))
        return spans
