"""The steps of `harlab labels`. Each writes a new folder, and the user's files stay as they are."""

import json
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from harlab.apps.labelling import contact, speech, translation, watching
from harlab.apps.labelling.assistant import Model
from harlab.apps.labelling.local import LocalModel, LocalViewer
from harlab.apps.labelling.server import ServerModel
from harlab.apps.labelling.spans import filled, sticky
from harlab.data.captions import Sentences, read_sentences
from harlab.data.label_checks import check_labels
from harlab.data.streams import named_streams
from harlab.data.truth import spans_of
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing
from harlab.files import as_csv, write_text
from harlab.io import archives
from harlab.io.annotations import tools as annotations
from harlab.io.annotations.labels import read_labels
from harlab.io.description import read_description
from harlab.io.tables.times import NS
from harlab.recording import MODEL_LABELLED, Dataset, Medium, Span, label_key
from harlab.training import label_folder

log = logging.getLogger(__name__)

LANGUAGE_MODEL = "google/flan-t5-base"
SPEECH_MODEL = "openai/whisper-small"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Labeller:
    """`data` is a data folder, a subject, a recording, or one label table.

    `model` is a transformers model's name or folder or, with `server`, that server's name for it.
    """

    def __init__(
        self,
        data: str | Path,
        out: str | Path | None = None,
        model: str | None = None,
        server: str | None = None,
        dataset: str | Path | None = None,
        overwrite: bool = False,
    ) -> None:
        if server and not model:
            raise HarlabError("--server needs --model, the name that the server knows it by.")
        self._data, self._out, self._name, self._server = Path(data), out, model, server
        self._overwrite = overwrite
        label_folder.check_free(out, data, overwrite)
        self.dataset: Dataset | None = None
        if self._data.is_file() and archives.suffix_of(self._data) in annotations.SUFFIXES:
            self.spans = self._read_table(dataset)
        else:
            self.dataset = open_dataset(data, dataset)
            check_labels(self.dataset, {})
            self.spans = {
                str(recording): spans_of(recording) for recording in self.dataset.recordings
            }

    def _read_table(self, dataset: str | Path | None) -> dict[str, list[Span]]:
        """By recording, where a column names it."""
        description = read_description(self._data.parent, dataset)
        labels = read_labels(self._data, description.labels, description.timezone)
        self._basis, spans = labels.starts.basis, dict[str, list[Span]]()
        for start, end, values in zip(labels.starts.ns, labels.ends.ns, labels.values, strict=True):
            place = [values.get(name, "") for name in ("subject", "recording", "video_id")]
            spans.setdefault("/".join(place), []).append(Span(start / NS, end / NS, values))
        return spans

    @cached_property
    def model(self) -> Model:
        name = self._name or LANGUAGE_MODEL
        return ServerModel(name, self._server) if self._server else LocalModel(name)

    def _all_spans(self) -> list[Span]:
        return [span for spans in self.spans.values() for span in spans]

    def _rows(self, wanted: Callable[[Span], object], what: str) -> list[Span]:
        if not (rows := list(filter(wanted, self._all_spans()))):
            columns = {name for span in self._all_spans() for name in span.values}
            raise HarlabError(
                f"{self._data} has no span with {what}; its label columns are "
                f"{listing(sorted(columns))}."
            )
        return rows

    def _sentences(self) -> list[str]:
        return [span.values["text"] for span in self._rows(lambda s: "text" in s.values, "a text")]

    def _unfilled(self, column: str, usable: Callable[[Span], object], what: str) -> list[Span]:
        if not (rows := [span for span in self._rows(usable, what) if column not in span.values]):
            raise HarlabError(
                f"Every span has its {column} already, and that is never replaced. Name a new "
                "column with --column."
            )
        return rows

    def transcribe(self, stream: str | None = None, language: str | None = None) -> Path:
        if self.dataset is None or self._server:
            raise HarlabError("transcribe runs a local Whisper model on recordings with sound.")
        recordings, name = self.dataset.recordings, self._name or SPEECH_MODEL
        stream = _one_stream(self.dataset, stream, "audio")
        for recording in recordings:
            if stream not in recording.streams:
                continue
            spans = self.spans[str(recording)]
            written = [span for span in spans if "text" in span.values]
            spans += [
                filled(Span(start, end, {}), "text", text, Path(name).name)
                for start, end, text in speech.transcribe(recording.streams[stream], name, language)
                if not any(span.start < end and span.end > start for span in written)
            ]
        return self._write_spans()

    def watch(
        self,
        stream: str | None = None,
        classes: Sentences | None = None,
        pick: bool = False,
        column: str | None = None,
        seconds: float = watching.STRETCH_SECONDS,
        frames: int = watching.FRAMES,
    ) -> Path:
        if self.dataset is None:
            raise HarlabError(f"watch needs recordings with video; {self._data} is a label table.")
        stream = _one_stream(self.dataset, stream, "video")
        described = self._classes(classes) if pick or classes else {}
        column = column or ("label" if described else "text")
        clips = watching.clips_to_label(self.dataset, self.spans, stream, column, seconds, frames)
        name = self._name or VISION_MODEL
        viewer = ServerModel(name, self._server) if self._server else LocalViewer(name)
        answers = watching.watch(viewer, clips, described)
        if not any(answers):
            wanted = "any of the classes" if described else "a caption"
            raise HarlabError(
                f"{viewer.name} did not answer with {wanted} for any of {len(clips)} spans. Try "
                "another --model."
            )
        if unanswered := answers.count(""):
            log.warning("%d of %d spans got no %s.", unanswered, len(clips), column)
        for clip, answer in zip(clips, answers, strict=True):
            spans, labelled = (
                self.spans[clip.recording],
                filled(clip.span, column, answer, viewer.name),
            )
            if clip.row is not None:
                spans[clip.row] = labelled
            elif answer:
                spans.append(labelled)
        return self._write_spans()

    def describe(self, column: str = "text") -> Path:
        annotation = translation.annotation_of
        rows = self._unfilled(column, lambda span: annotation(span.values), "a verb or label")
        sentences = translation.describe(
            self.model, (str(annotation(span.values)) for span in rows)
        )
        return self._fill(column, lambda values: (sentences.get(annotation(values) or ""), None))

    def classify(self, classes: Sentences | None = None, column: str = "label") -> Path:
        names = list(self._classes(classes))
        rows = self._unfilled(column, lambda span: "text" in span.values, "a text")
        class_of = translation.classify(self.model, (span.values["text"] for span in rows), names)
        for recording, spans in self.spans.items():
            self.spans[recording] = sticky(spans, column, class_of, self.model.name)
        return self._write_spans()

    def _classes(self, classes: Sentences | None) -> dict[str, str]:
        """Each with its description, or else with its name again."""
        if listed := classes or (self.dataset and self.dataset.descriptions):
            return read_sentences(listed)
        raise HarlabError(
            "Name the classes with --classes; `harlab labels discover` proposes some."
        )

    def discover(self) -> tuple[Path, dict[str, int]]:
        sentences = self._sentences()
        counts, passes = translation.discover(self.model, sentences)
        if not counts:
            raise HarlabError(f"{self.model.name} found no activity in these sentences.")
        if passes is None:
            log.warning("New classes still came after %d passes.", translation.MAX_PASSES)
        rows = {
            "class": [*counts],
            "sentences": [*counts.values()],
            MODEL_LABELLED: self.model.name,
        }
        with self._writing() as (folder, staging):
            write_text(staging / "classes.csv", as_csv(pd.DataFrame(rows)))
            write_text(staging / "classes.txt", "".join(f"{name}\n" for name in counts))
        return folder, counts

    def contact(self, column: str = "contact") -> Path:
        rows = self._unfilled(column, lambda s: contact.wording(s.values), "a text, verb or label")
        unclear = [span.values for span in rows if contact.by_rule(span.values) is None]
        answers = contact.by_model(self.model, unclear) if unclear else []
        asked = dict(zip(map(contact.wording, unclear), answers, strict=True))

        def decide(values: Any) -> tuple[str | None, str | None]:
            ruled = contact.by_rule(values)
            return (ruled, "rule") if ruled else (asked.get(contact.wording(values)), None)

        return self._fill(column, decide)

    def check(self, classes: Sentences | None = None) -> tuple[Path, dict[str, Any]]:
        """Whichever of the two round trips the spans allow."""
        what = "a text, verb or label"
        rows = [span.values for span in self._rows(lambda s: contact.wording(s.values), what)]
        annotated = [values for values in rows if translation.annotation_of(values)]
        sentences = [values["text"] for values in rows if "text" in values]
        if classes and not sentences:
            raise HarlabError(
                f"--classes is for the round trip of sentences; {self._data} has none."
            )
        known = sorted({label_key(values.get("verb") or values["label"]) for values in annotated})
        names = known if known and not classes else list(self._classes(classes))
        scores: dict[str, Any] = {"model": self.model.name}
        if annotated:
            scores["macro_f1"] = translation.class_round_trip(self.model, annotated)
            scores["annotations"] = len(annotated)
        if sentences:
            scores["meteor"] = translation.sentence_round_trip(self.model, sentences, names)
            scores["sentences"] = len(sentences)
        with self._writing() as (folder, staging):
            write_text(staging / "check.json", json.dumps(scores, indent=2) + "\n")
        return folder, scores

    def _fill(self, column: str, decide: Callable[[Any], tuple[str | None, str | None]]) -> Path:
        """`decide` gives a span's value, and its source unless that is the language model."""
        for spans in self.spans.values():
            for place, span in enumerate(spans):
                value, source = decide(span.values)
                if value:
                    spans[place] = filled(span, column, value, source or self.model.name)
        return self._write_spans()

    def _writing(self) -> AbstractContextManager[tuple[Path, Path]]:
        name = f"{self._data.resolve().stem}-labels"
        return label_folder.writing(self._out, name, self._overwrite)

    def _write_spans(self) -> Path:
        with self._writing() as (folder, staging):
            if self.dataset is None:
                table = label_folder.spans_as_csv(self._all_spans(), self._basis)
                write_text(staging / "labels.csv", table)
            else:
                label_folder.write(staging, self.dataset, self.spans)
        return folder


def _one_stream(dataset: Dataset, name: str | None, medium: Medium) -> str:
    streams = (stream for recording in dataset.recordings for stream in recording.streams.values())
    offered = {stream.name for stream in streams if stream.medium == medium}
    wanted = set(named_streams(dataset, [name])) & offered if name else offered
    if len(wanted) != 1:
        what, content = (
            ("with the narration", "sound") if medium == "audio" else ("to watch", "video")
        )
        if not offered:
            raise HarlabError(f"{dataset.name} has no stream with {content}.")
        raise HarlabError(
            f"Name the stream {what} in --stream; those with {content} are "
            f"{listing(sorted(offered))}."
        )
    return wanted.pop()
