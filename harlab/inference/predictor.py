"""Recordings to timelines: the one inference path. It never sees labels."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from harlab.data import corpus, corrections
from harlab.data.assumed_statistics import from_moments
from harlab.data.captions import Sentences, read_sentences
from harlab.data.imus import with_one_imu
from harlab.data.mounting import aligned
from harlab.data.signals import (
    Signals,
    Tracks,
    covered_by,
    extent_of,
    unworn_in,
)
from harlab.data.spec import Spec
from harlab.datasets import open_dataset
from harlab.datasets.frames import Frames, dataset_of_frames
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import TimelineRow
from harlab.errors import HarlabError, listing, unknown
from harlab.inference.assumed_mounting import doubts_on_mounting
from harlab.inference.timelines import timelines_of
from harlab.models import checkpoint
from harlab.models.catalogue import load_model
from harlab.models.classifier import Classifier
from harlab.models.motion_embedding import MotionEmbedding
from harlab.models.pretrained import encoder_weights
from harlab.models.recogniser import Recogniser
from harlab.models.sliding import Forward, slide
from harlab.models.task import Task
from harlab.models.text import TextTask
from harlab.nn import hardware
from harlab.progress import with_progress
from harlab.recording import NOT_WORN, Dataset, Recording

log = logging.getLogger(__name__)

_SECONDS_AT_ONCE = 600
"""Short recordings are joined up to this length, so that they share batches. A long one is
alone, or an uncached clip beside it would bring it into memory."""


def load(
    path: str | Path, trust: bool = False, device: str | torch.device | None = None, **parts: Any
) -> "Predictor":
    """Opens a checkpoint, run folder or bundle, or the shipped model `everyday`.

    Returns a `Predictor`. If the model was built with module instances of your own, pass them
    again as `parts`, such as `encoder=MyEncoder(16)`.
    """
    return Predictor(load_model(path, trust, **parts).to(device or hardware.current_device()))


def spec_with_statistics(model: Recogniser) -> Spec:
    """A model of release 0.2.0, or one trained on a user's own batches, has only its moments."""
    stages = model.network.stages() if isinstance(model, Task) else {}
    moments = {
        name: (stage.mean.cpu().double().numpy(), stage.deviation.cpu().double().numpy())
        for name, stage in stages.items()
    }
    return from_moments(model.spec, moments)


class Predictor:
    """Turns recordings into a timeline with a trained model, as `harlab predict` does."""

    def __init__(self, model: Recogniser) -> None:
        if not model.is_built:
            raise HarlabError("Fit the model first, or load a trained one with harlab.load.")
        self.model = model
        self.spec = spec_with_statistics(model)
        self._forward: Forward | None = None

    def predict(
        self,
        data: str | Path | Dataset | Frames,
        streams: Sequence[str] = (),
        dataset: str | Path | None = None,
        sentences: Sentences | None = None,
    ) -> pd.DataFrame:
        """The timeline of `data`, from all of its streams or from `streams`.

        `data` is a data folder, a subject or a recording; or a DataFrame with a time column and
        channels, or one for each stream by name. A captioner or an aligner chooses among
        `sentences`, where they are given.
        """
        choices = self.choices(sentences)
        if isinstance(data, pd.DataFrame | Mapping):
            names = [name.casefold() for name in streams] or self.spec.streams
            data = dataset_of_frames(data, names, dataset)
        elif isinstance(data, str | Path):
            data = open_dataset(data, dataset)
        elif not isinstance(data, Dataset):
            raise HarlabError(
                f"predict takes a path or a DataFrame, not {type(data).__name__}. For arrays, use "
                "WindowDataModule.from_arrays(X, None, groups, ...).dataset."
            )
        recordings = data.recordings
        tracks = self.read(recordings, self.streams_for(recordings, streams))
        return self.timeline(recordings, self.outputs(recordings, tracks), choices)

    def choices(self, sentences: Sentences | None) -> dict[str, str] | None:
        """The user's sentences by name. A model that never learnt from text refuses them."""
        if sentences is not None and not self.spec.text_encoder:
            raise HarlabError(
                f"This {self.model.NAME} never learnt from text, so it cannot use sentences. "
                "Train with --config caption or align, on labels that have a text column."
            )
        return None if sentences is None else read_sentences(sentences)

    def streams_for(self, recordings: Sequence[Recording], streams: Sequence[str]) -> list[str]:
        """`streams` or else all of the model's. Refuses where the recordings have none of them."""
        if self.spec.reads_any_imu:
            return [name.casefold() for name in streams]
        names = [name.casefold() for name in streams] or self.spec.streams
        for name in set(names) - set(self.spec.streams):
            raise unknown("stream of this model", name, self.spec.streams)
        if not any(name in recording.streams for name in names for recording in recordings):
            available = sorted({name for recording in recordings for name in recording.streams})
            raise HarlabError(
                f"The model reads {listing(names)}, but {listing(recordings, 3)} "
                f"{'has' if len(recordings) == 1 else 'have'} only {listing(available)}. A stream "
                "is named by its file: rename the files to match."
            )
        for name in names:
            if lacking := [recording for recording in recordings if name not in recording.streams]:
                log.warning("The stream %s is missing from %s.", name, listing(lacking, 3))
        return names

    def read(self, recordings: Sequence[Recording], names: Sequence[str]) -> list[Tracks]:
        if self.spec.reads_any_imu:
            recordings, names = with_one_imu(recordings, names), self.spec.streams
            if lacking := [recording for recording in recordings if not recording.streams]:
                log.warning("The IMU is missing from %s.", listing(lacking, 3))
        inputs = {stream.name: stream for stream in self.spec.inputs if stream.name in names}
        with hardware.using(self.model.device):
            tracks = corpus.read_tracks(recordings, inputs, surveyed=False)
            tracks = corrections.corrected(recordings, tracks, self.spec)
        corrections.refuse_unusable(recordings, tracks)
        tracks = aligned(recordings, tracks, self.spec, self.model.requirements.paced)
        for doubt in self.doubts(recordings, tracks):
            log.warning("%s", doubt)
        if line := corrections.summary(recordings, tracks):
            log.warning("%s", line)
        return tracks

    def doubts(self, recordings: Sequence[Recording], tracks: Sequence[Tracks]) -> list[str]:
        """What may be wrong with the input, and is beyond what this model can correct."""
        if not isinstance(self.model, Task) or self.model.spec.statistics:
            return []
        return list(doubts_on_mounting(self.model, self.spec, recordings, tracks))

    def timeline(
        self,
        recordings: Sequence[Recording],
        outputs: Mapping[int, Outputs],
        choices: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        worn = {index: output for index, output in outputs.items() if output.covered}
        with hardware.using(self.model.device):
            subjects = [recordings[index].subject for index in worn]
            decoded = timelines_of(self.model, list(worn.values()), subjects, choices)
        timelines, rows = dict(zip(worn, decoded, strict=True)), []
        for index, output in outputs.items():
            unworn = [TimelineRow(*stretch, NOT_WORN, 1.0) for stretch in output.unworn]
            timeline = sorted([*timelines.get(index, ()), *unworn])
            rows += [(recordings[index].subject, recordings[index].name, *row) for row in timeline]
        columns = ["subject", "recording", "start", "end", self.model.COLUMN, "confidence"]
        return pd.DataFrame(rows, columns=columns).round({"start": 6, "end": 6, "confidence": 4})

    def outputs(
        self, recordings: Sequence[Recording], tracks: Sequence[Tracks]
    ) -> dict[int, Outputs]:
        """By the index of each recording that has any track. Unworn time has no steps."""
        groups: list[list[int]] = []
        seconds = np.inf
        for index, by_stream in enumerate(tracks):
            if covered_by(by_stream):
                seconds += (length := np.ptp(extent_of(by_stream)))
                if seconds > _SECONDS_AT_ONCE:
                    groups, seconds = [*groups, []], length
                groups[-1].append(index)
        outputs: dict[int, Outputs] = {}
        for group in with_progress(groups, "Predicting"):
            chosen, inputs = [recordings[i] for i in group], [tracks[i] for i in group]
            signals = Signals(chosen, inputs, self.spec.inputs, self.spec.window, mapped=False)
            slid = slide(self.model, signals, inputs, corpus.whole_parts(inputs), self._forward)
            outputs |= zip(group, slid, strict=True)
        nothing = Outputs.empty(self.model.output_size, self.spec.hop)
        return {
            index: outputs.get(index, nothing)._replace(unworn=unworn_in(by_stream))
            for index, by_stream in enumerate(tracks)
            if by_stream
        }


class Embedder(Predictor):
    """A classifier's windows before its head, or their points in a text or shared space."""

    @classmethod
    def of(cls, path: str | Path, trust: bool = False) -> "Embedder":
        """Of a model, or of a motion encoder."""
        if checkpoint.read(path)["harlab"].get("task") != MotionEmbedding.NAME:
            return cls(load(path, trust).model)
        return cls(MotionEmbedding(encoder_weights(path)).to(hardware.current_device()))

    def __init__(self, model: Recogniser) -> None:
        super().__init__(model)
        if isinstance(model, Classifier):
            self._forward = lambda *batch: model.network.fused(model.network(*batch))
        elif not isinstance(model, TextTask | MotionEmbedding):
            raise HarlabError(f"A {model.NAME} has no embeddings; this needs a neural network.")

    def read(self, recordings: Sequence[Recording], names: Sequence[str]) -> list[Tracks]:
        """A recording that was never worn has nothing to embed, and so no tracks."""
        tracks = super().read(recordings, names)
        if not any(map(covered_by, tracks)):
            raise HarlabError(f"{listing(recordings, 3)}: no sensor was worn at any time.")
        return [by_stream if covered_by(by_stream) else {} for by_stream in tracks]

    def embeddings(
        self, recordings: Sequence[Recording], tracks: Sequence[Tracks]
    ) -> list[Outputs]:
        outputs = list(self.outputs(recordings, tracks).values())
        if isinstance(self.model, TextTask):
            return [out._replace(values=self.model.points(out.values)) for out in outputs]
        return outputs
