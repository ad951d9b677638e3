"""A data folder split by person, with its tracks, targets and spec, for one task's needs."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from harlab.data import corpus
from harlab.data.batches import Sampler
from harlab.data.captions import describe_classes
from harlab.data.inheritance import inherited
from harlab.data.settings import DataSettings
from harlab.data.signals import Signals, covered_by
from harlab.data.spec import DataRequirements, Preparation, Spec
from harlab.data.split import Request, Split, split, without
from harlab.data.streams import default_streams, named_streams, preparation_for
from harlab.data.targets import Targets
from harlab.data.truth import class_names, excluded_time, overlap_much
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing
from harlab.recording import Dataset, Recording, Segment, clip, label_key

log = logging.getLogger(__name__)

SHORTEST_GAP = 5.0
"""Seconds between training and held-out time within one recording."""


class Fold:
    """It is empty until `prepare` says what the task needs."""

    def __init__(
        self, root: str | Path | Dataset, dataset: str | Path | None = None, **settings: Any
    ) -> None:
        super().__init__()
        given = self.settings = DataSettings.parse(settings, "data")
        self.dataset = root if isinstance(root, Dataset) else open_dataset(root, dataset)
        for folder in given.synthetic:
            if not all(own.origin_people for own in open_dataset(folder).recordings):
                raise HarlabError(f"--synthetic {folder} holds recordings that are not synthetic.")
            self._extend(open_dataset(folder).recordings)
        self._request = Request(given.test, given.val, given.labelled, given.train_until)
        self._request.check(self.dataset)
        self._streams = named_streams(self.dataset, given.streams)
        self._needs: DataRequirements | None = None
        self._device = torch.device("cpu")

    def _extend(self, recordings: Sequence[Recording]) -> None:
        self.dataset = replace(self.dataset, recordings=(*self.dataset.recordings, *recordings))

    def add_from_fold(self, recordings: Sequence[Recording]) -> None:
        """Synthetic recordings made from this split's training parts. The split stays as it is."""
        self._extend(recordings)
        self._needs = None

    def prepare(self, needs: DataRequirements) -> None:
        if needs == self._needs:
            return
        given, dataset = self.settings, self.dataset
        column = given.label_column or ("label" if needs.targets == "classes" else "text")
        preparations = self._preparations(column if needs.targets == "classes" else "label", needs)
        labelled = needs.targets is not None
        if labelled and needs.unlabelled and not given.label_column:
            labelled = column in corpus.columns_of(dataset.recordings)
        if labelled:
            corpus.require_column(dataset, column)
        corpus.require_labels(dataset, column, given.exclude_labels)
        self.tracks = corpus.read_tracks(dataset.recordings, preparations)
        self.truth = [
            corpus.truth_of(dataset, index, own, column, given.exclude_labels)
            if labelled and self._may_read_labels(index)
            else []
            for index, own in enumerate(self.tracks)
        ]
        self.split = self._split(needs, column)

        # From here on, whatever is fitted sees the training people alone.
        spec = self._describe(preparations, needs, column)
        own_classes, spec = spec.classes, inherited(spec, needs.start) if needs.start else spec
        self.signals = Signals(dataset.recordings, self.tracks, spec.inputs, spec.window)
        known = set(map(label_key, spec.classes))
        held_out = class_names(segment for own in self.truth for segment in own)
        further = [text for text in held_out if label_key(text) not in known]
        names = [*spec.classes, *(further if needs.targets == "captions" else ())]
        shuffled = [index for index, own in enumerate(dataset.recordings) if own.origin_people]
        self.targets = Targets(self.truth, self.signals, spec, names, shuffled)
        self.moments = {name: self.signals.moments(name, self.split.train) for name in spec.streams}
        self._sampler, self._final_sampler = (
            Sampler(parts, self.targets, spec, given.balance, needs.unlabelled)
            for parts in (self.split.train, self.split.development)
        )
        self.counts = self._sampler.counts[: len(spec.classes)]
        if labelled and (self.counts > 0).sum() < 2:
            raise HarlabError(
                f"Training needs two {needs.targets} that each fill most of a {given.window:g} s "
                f"window; the training data has {listing(spec.classes)}. Add labels, or lower "
                "--data.window."
            )
        thin = [name for name, count in zip(spec.classes, self.counts, strict=True) if not count]
        thin = [name for name in thin if name in own_classes]
        if thin and needs.targets == "classes":
            log.warning(
                "No window is mostly %s; a lower --data.window may find some.", listing(thin)
            )
        self.spec, self._needs, self._device = spec, needs, torch.device("cpu")

    def _may_read_labels(self, recording: int) -> bool:
        given = self.settings
        named = (*given.labelled, *given.val, *given.test)
        own = self.dataset.recordings[recording]
        return not given.labelled or own.subject in named or bool(own.origin_people)

    def _split(self, needs: DataRequirements, column: str) -> Split:
        given, request, usable = self.settings, self._request, self.truth
        if needs.targets != "classes":  # a caption may be one person's own, so none need be kept
            usable = [
                [Segment(*at[:2], ("",)) for at in (covered_by(own) if needs.unlabelled else truth)]
                for own, truth in zip(self.tracks, self.truth, strict=True)
            ]
        if needs.unlabelled:
            request = replace(request, labelled=())
        gap = max(SHORTEST_GAP, 2 * given.window)
        found = split(
            self.dataset, corpus.whole_parts(self.tracks), usable, request, gap, given.seed
        )
        if needs.unlabelled and given.exclude_labels:
            holes = [
                excluded_time(r, column, given.exclude_labels) for r in self.dataset.recordings
            ]
            return without(found, holes, given.window)
        return found

    def _preparations(self, column: str, needs: DataRequirements) -> dict[str, Preparation]:
        given, recordings = self.settings, self.dataset.recordings
        held_out = self.dataset.ids_of([*given.test, *given.val])
        training = [recording for recording in recordings if recording.subject not in held_out]
        known = {own.name: own for own in needs.start.inputs} if needs.start else {}
        found = {}
        for name in self._streams or default_streams(self.dataset, training, column):
            medium = next(r.streams[name].medium for r in recordings if name in r.streams)
            if needs.causal and medium != "table":
                if self._streams:
                    raise HarlabError(
                        f"A causal model reads sensors alone, and {name} is {medium}."
                    )
            elif medium != "table" and name in known and known[name].medium == medium:
                found[name] = Preparation(
                    **known[name].model_dump(include={*Preparation.model_fields})
                )
            else:
                own = preparation_for(medium, given.rate, given.window, given.video, given.audio)
                found[name] = own.model_copy(
                    update={
                        "causal": needs.causal,
                        "filters": given.filters if medium == "table" else None,
                    }
                )
        if needs.causal and not found:
            raise HarlabError(
                f"A causal model reads sensors alone, and {self.dataset.name} has none."
            )
        return found

    def _describe(
        self, preparations: dict[str, Preparation], needs: DataRequirements, column: str
    ) -> Spec:
        given, parts = self.settings, self.split.train
        hop = given.hop or given.window
        tracks = [self.tracks[index] for index in sorted({part.recording for part in parts})]
        longest = np.quantile([part.end - part.start for part in parts], 0.95)
        learnt = self.split.development if self.refits else parts
        truth = [
            segment
            for index, start, end in (parts if needs.targets == "classes" else learnt)
            for segment in clip(self.truth[index], start, end)
        ]
        marks: dict[str, tuple[str, ...]] = {}
        for part in learnt:
            recording = self.dataset.recordings[part.recording]
            own = corpus.marks_of(recording, self.tracks[part.recording])
            for subject, more in (
                recording.origin_people or {recording.subject: tuple(own)}
            ).items():
                marks[subject] = tuple(dict.fromkeys([*marks.get(subject, ()), *more]))
        concurrent, descriptions = False, {}
        if needs.targets == "classes":
            concurrent = overlap_much(truth) if given.concurrent == "auto" else given.concurrent
        elif truth:
            captioned = [part for part in learnt if self.truth[part.recording]]
            descriptions = describe_classes(self.dataset, captioned, column, given.exclude_labels)
        return Spec(
            inputs=tuple(
                corpus.describe_input(name, preparation, tracks, given.channels)
                for name, preparation in preparations.items()
            ),
            window=given.window,
            hop=hop,
            run=min(given.run, math.ceil(longest / hop)),
            classes=class_names(truth),
            concurrent=concurrent,
            label_column=column,
            excluded_labels=given.exclude_labels,
            descriptions=descriptions,
            trained_on=marks,
        )

    @property
    def refits(self) -> bool:
        """Whether validation data joins the training data for the last part of the schedule.

        It does only where test data gives the score and harlab chose the validation data itself.
        """
        return bool(self.settings.refit and self.split.test and not self.settings.val)
