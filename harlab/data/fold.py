"""A data set split by person, with the tracks, targets and spec that one model requires."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harlab.data import corpus, corrections, holding_out, leaks, people, sensor_statistics
from harlab.data.batches import Sampler
from harlab.data.captions import describe_classes
from harlab.data.imus import imus_of, with_one_imu
from harlab.data.inheritance import Inheritance, inherit
from harlab.data.label_checks import check_labels
from harlab.data.label_codes import refuse_codes, unchecked_inputs, without_codes
from harlab.data.mounting import aligned
from harlab.data.preparations import preparations_of
from harlab.data.settings import DataSettings, overridden
from harlab.data.signals import Part, Signals
from harlab.data.spec import DataRequirements, InputSpec, Preparation, Spec
from harlab.data.split import Split
from harlab.data.streams import named_streams
from harlab.data.targets import Targets
from harlab.data.training_frame import motion_of
from harlab.data.truth import class_names, labels_are_concurrent
from harlab.datasets import open_dataset
from harlab.errors import HarlabError, listing, unknown
from harlab.recording import Dataset, Recording, Segment, clip, label_key

log = logging.getLogger(__name__)


class Fold:
    """It reads nothing until `prepare` says what the model requires."""

    spec: Spec
    signals: Signals
    inheritance: Inheritance | None = None
    """Where the model is fine-tuned from another."""
    known_before: Sequence[str] = ()
    """The subjects whom that model was trained on. A resumed run takes them from its record."""

    def __init__(self, dataset: Dataset, chosen: Mapping[str, Any]) -> None:
        """`chosen` has the `data` keys that the user set. The model chooses the others."""
        super().__init__()
        self._chosen, self.dataset = chosen, dataset
        self._requirements = DataRequirements()
        self._prepared_for: str | None = None
        self.notes: list[str] = []
        settings = self.settings = self._settings_for(self._requirements)
        for folder in settings.synthetic:
            recordings = open_dataset(folder).recordings
            if not all(recording.source_subjects for recording in recordings):
                raise HarlabError(f"--synthetic {folder} holds recordings that are not synthetic.")
            self.add_from_fold(recordings)
        holding_out.request_of(settings).check(self.dataset)
        self.dataset.require_subjects(settings.new_people)
        self._streams = named_streams(self.dataset, settings.streams)
        self._has_one_imu = False

    def add_from_fold(self, recordings: Sequence[Recording]) -> None:
        """Synthetic recordings made from this split's training parts. The split stays as it is."""
        self.dataset = replace(self.dataset, recordings=(*self.dataset.recordings, *recordings))
        self._prepared_for = None

    def prepare(self, requirements: DataRequirements, stage: str = "fit") -> None:
        """`stage` is Lightning's. A built model needs no training data to score or predict."""
        settings, built = self._settings_for(requirements), requirements.spec
        if self._serves(requirements, settings, stage):
            return
        self._prepared_for, self._requirements, self.settings = None, requirements, settings
        model = built or (requirements.start and requirements.start.spec)
        if model and model.reads_any_imu and not self._has_one_imu:
            self._keep_one_imu(is_required=bool(built))
        named = {"validate": settings.val, "test": settings.test}.get(stage)
        if built and (named or stage == "predict"):
            self._prepare_held_out(built, named or settings.test or self.dataset.subjects, stage)
            self._prepared_for = stage
        else:
            self._prepare_training()
            self._prepared_for = "fit"

    def _keep_one_imu(self, is_required: bool) -> None:
        """Fine-tuning on several sensors, or with video or sound, matches them by name instead."""
        recordings, names = self.dataset.recordings, self._streams or self.dataset.streams
        media = {r.streams[name].medium for r in recordings for name in r.streams.keys() & names}
        if is_required or (media == {"table"} and len(imus_of(recordings, self._streams)) == 1):
            recordings = tuple(with_one_imu(recordings, self._streams))
            self.dataset = replace(self.dataset, recordings=recordings, default_streams=())
            self._streams, self._has_one_imu = [], True

    def _settings_for(self, requirements: DataRequirements) -> DataSettings:
        values = overridden(requirements.settings, self._chosen)
        if requirements.watches_validation:
            values["refit"] = 0
        if spec := requirements.spec:
            fixed = {"window": spec.window, "hop": spec.hop}
            if rates := [stream.rate for stream in spec.inputs if stream.kind == "sensor"]:
                fixed["rate"] = rates[0]
            self._refuse_other_values(fixed)
            values |= fixed
        return DataSettings.parse(values, "data")

    def _refuse_other_values(self, fixed: Mapping[str, float]) -> None:
        for key, value in fixed.items():
            if (self._chosen.get(key) or value) != value:
                raise HarlabError(
                    f"The model was built for a {key} of {value:g}, not {self._chosen[key]}. "
                    f"Leave `{key}` out, and the data is read as the model needs it."
                )

    def _serves(self, requirements: DataRequirements, settings: DataSettings, stage: str) -> bool:
        """Whether what was prepared last will do."""
        last, built = self._requirements, requirements.spec
        if self._prepared_for not in ("fit", stage) or settings.refit != self.settings.refit:
            return False
        if built is None:
            return requirements._replace(watches_validation=last.watches_validation) == last
        return (
            requirements.targets == last.targets
            and requirements.unlabelled == last.unlabelled
            and requirements.all_classes == last.all_classes
            and built.layout() == self.spec.layout()
            and (built.run, built.label_column) == (self.spec.run, self.spec.label_column)
        )

    def _label_column(self) -> str:
        built, targets = self._requirements.spec, self._requirements.targets
        usual = "label" if targets == "classes" else "text"
        return self.settings.label_column or (built.label_column if built else usual)

    def _read(
        self, preparations: Mapping[str, Preparation], subjects: Sequence[str], with_labels: bool
    ) -> bool:
        """Sets `tracks` and `truth`, empty for other subjects. Returns whether labels were read."""
        settings, dataset, column = self.settings, self.dataset, self._label_column()
        with_labels = with_labels and self._requirements.targets is not None
        if with_labels and self._requirements.unlabelled and not settings.label_column:
            with_labels = column in corpus.columns_of(dataset.recordings)
        if with_labels:
            corpus.require_column(dataset, column)
        corpus.require_labels(dataset, column, settings.exclude_labels)
        wanted = set(subjects)
        recordings = [recording for recording in dataset.recordings if recording.subject in wanted]
        tracks = iter(corpus.read_tracks(recordings, preparations))
        self.tracks = [next(tracks) if r.subject in wanted else {} for r in dataset.recordings]
        if with_labels:
            check_labels(dataset, corpus.extents_of(dataset.recordings, self.tracks))
        built = self._requirements.spec
        excluded = settings.exclude_labels or (built.excluded_labels if built else ())
        self.truth = [
            corpus.truth_of(dataset, index, self.tracks[index], column, excluded)
            if with_labels and recording.subject in wanted and self._may_read_labels(recording)
            else []
            for index, recording in enumerate(dataset.recordings)
        ]
        return with_labels

    def _may_read_labels(self, recording: Recording) -> bool:
        settings = self.settings
        named = (*settings.labelled, *settings.val, *settings.test)
        return (
            not settings.labelled or recording.subject in named or bool(recording.source_subjects)
        )

    def _prepare_held_out(self, spec: Spec, subjects: Sequence[str], stage: str) -> None:
        self._read(self._inputs_of(spec), subjects, with_labels=stage != "predict")
        parts = [part for part in corpus.whole_parts(self.tracks) if self.tracks[part.recording]]
        if not parts:
            raise HarlabError(f"{listing(subjects)}: no recording has {listing(spec.streams)}.")
        val, test = (parts, []) if stage == "validate" else ([], parts)
        self.split, self.spec = Split([], val, test, [], False, False), spec
        self._refuse_codes(spec, unchecked_inputs(spec), parts)
        self._index_windows()
        corrections.refuse_unusable(self.dataset.recordings, self.tracks)

    def _prepare_training(self) -> None:
        settings, requirements = self.settings, self._requirements
        built, column = requirements.spec, self._label_column()
        self.inheritance = None
        if built:
            preparations = self._inputs_of(built)
        else:
            preparations = preparations_of(
                self.dataset, self._streams, settings, requirements, column
            )
        with_labels = self._read(preparations, self.dataset.subjects, with_labels=True)
        if start := requirements.start:
            self.known_before = holding_out.known_before(self.dataset, settings, start.spec)
        request = holding_out.request_of(settings, self.known_before)
        self.split = holding_out.split_for(
            self.dataset, self.tracks, self.truth, request, settings, requirements, column
        )
        leaks.refuse_copies_across(self.split, self.dataset.recordings, preparations)

        # From here on, whatever is fitted sees the training people alone.
        if built:
            self._refuse_codes(built, built.inputs, self.split.train)
            trained_on = self.fingerprints(self.learnt_parts)
            self.spec = built.model_copy(update={"trained_on": trained_on})
            self.training_classes = class_names(self._truth_in(self.split.train))
        else:
            self.spec = self._describe(preparations)
            self.training_classes = self.spec.classes
            if requirements.start and self._has_one_imu:
                any_imu = {"inputs": requirements.start.spec.inputs, "reads_any_imu": True}
                self.spec = self.spec.model_copy(update=any_imu)
            if requirements.start:
                of_classes = requirements.targets == "classes"
                self.inheritance = inherit(self.spec, requirements.start, of_classes)
                self.spec = self.inheritance.spec
        spec = self.spec = self._with_statistics(self.spec)
        self._index_windows()
        self.moments = {name: self.signals.moments(name, self.split.train) for name in spec.streams}
        self._sampler, self._final_sampler = (
            Sampler(parts, self.targets, spec, settings.balance, requirements.unlabelled)
            for parts in (self.split.train, self.split.development)
        )
        self.counts = self._sampler.counts[: len(spec.classes)]
        if with_labels and not built:
            self._check_counts()

    def _with_statistics(self, spec: Spec) -> Spec:
        """A built model keeps its own, and learns no new way to do without a channel."""
        requirements, augment = self._requirements, self.settings.augment
        if requirements.spec and spec.statistics:
            return spec
        hides = bool(augment and augment.lacking and requirements.augmented)
        statistics = sensor_statistics.fitted(
            self.dataset.recordings,
            self.tracks,
            self.split.train,
            spec,
            with_accelerometer_alone=hides and not requirements.spec,
            start=self.inheritance.start if self.inheritance else None,
        )
        if self.inheritance and self.inheritance.is_correction:
            statistics |= self.inheritance.start.statistics
        return spec.model_copy(update={"statistics": statistics})

    def _labelled(self, parts: Sequence[Part]) -> list[tuple[Recording, list[Segment]]]:
        return leaks.labels_of(parts, self.dataset.recordings, self.truth)

    def _inputs(self, preparations: Mapping[str, Preparation]) -> tuple[InputSpec, ...]:
        """The training people's channels, without any that is the label's code."""
        parts, prefixes = self.split.train, self.settings.channels
        tracks = [self.tracks[index] for index in sorted({part.recording for part in parts})]
        inputs = [corpus.describe_input(*pair, tracks, prefixes) for pair in preparations.items()]
        kept, self.notes = without_codes(inputs, self._labelled(parts), self._real_channels())
        for note in self.notes:
            log.warning("%s", note)
        names = {stream.name for stream in kept}
        self.tracks = [{k: v for k, v in tracks.items() if k in names} for tracks in self.tracks]
        return kept

    def _refuse_codes(self, spec: Spec, inputs: Sequence[InputSpec], parts: Sequence[Part]) -> None:
        read = [stream for stream in inputs if stream.name in (self._streams or spec.streams)]
        refuse_codes(read, self._labelled(parts), spec.real_channels + self.settings.real_channels)

    def _real_channels(self) -> tuple[str, ...]:
        start = self._requirements.start
        return tuple(
            dict.fromkeys(self.settings.real_channels + (start.spec.real_channels if start else ()))
        )

    def _correct(self) -> None:
        """A new model learns the training people's frame from their otherwise corrected tracks."""
        recordings, requirements, train = (
            self.dataset.recordings,
            self._requirements,
            self.split.train,
        )
        tracks = corrections.corrected(recordings, self.tracks, self.spec)
        if self.settings.align and not requirements.spec:
            motion = motion_of(recordings, tracks, train, self.spec, self.inheritance)
            self.spec = self.spec.model_copy(update={"motion": motion})
        trained_on = {part.recording for part in train}
        self.tracks = aligned(recordings, tracks, self.spec, requirements.paced, trained_on)
        if line := corrections.summary(recordings, self.tracks):
            log.warning("%s", line)

    def _index_windows(self) -> None:
        self._correct()
        spec, recordings = self.spec, self.dataset.recordings
        self.signals = Signals(recordings, self.tracks, spec.inputs, spec.window)
        names = list(spec.classes)
        if self._requirements.all_classes:
            known = set(map(label_key, names))
            everyones = class_names(segment for truth in self.truth for segment in truth)
            names += [name for name in everyones if label_key(name) not in known]
        synthetic = [
            index for index, recording in enumerate(recordings) if recording.source_subjects
        ]
        self.targets = Targets(self.truth, self.signals, spec, names, synthetic)

    def _check_counts(self) -> None:
        classes, targets = self.spec.classes, self._requirements.targets
        is_correction = self.inheritance and self.inheritance.is_correction
        if (self.counts > 0).sum() < (1 if is_correction else 2):
            raise HarlabError(
                f"Training needs two {targets} that each fill most of a {self.spec.window:g} s "
                f"window; the training data has {listing(self.training_classes)}. Add labels, or "
                "lower --data.window."
            )
        without_windows = [
            name
            for name, count in zip(classes, self.counts, strict=True)
            if not count and name in self.training_classes
        ]
        if without_windows and targets == "classes":
            log.warning(
                "No window is mostly %s; a lower --data.window may find some.",
                listing(without_windows),
            )

    def _inputs_of(self, spec: Spec) -> dict[str, Preparation]:
        for name in set(self._streams) - set(spec.streams):
            raise unknown("stream of this model", name, spec.streams)
        if not self._streams and not any(map(self.dataset.has_stream, spec.streams)):
            raise HarlabError(
                f"The model reads {listing(spec.streams)}, but the data has only "
                f"{listing(self.dataset.streams)}."
            )
        names = self._streams or spec.streams
        return {stream.name: stream for stream in spec.inputs if stream.name in names}

    def _describe(self, preparations: Mapping[str, Preparation]) -> Spec:
        settings, parts, column = self.settings, self.split.train, self._label_column()
        of_classes = self._requirements.targets == "classes"
        hop = settings.hop or settings.window
        longest = np.quantile([part.end - part.start for part in parts], 0.95)
        truth = self._truth_in(parts if of_classes else self.learnt_parts)
        concurrent, descriptions = False, {}
        if of_classes:
            automatic = settings.concurrent == "auto"
            concurrent = labels_are_concurrent(truth) if automatic else bool(settings.concurrent)
        elif truth:
            captioned = [part for part in self.learnt_parts if self.truth[part.recording]]
            descriptions = describe_classes(
                self.dataset, captioned, column, settings.exclude_labels
            )
        return Spec(
            inputs=self._inputs(preparations),
            window=settings.window,
            hop=hop,
            run=min(settings.run, math.ceil(longest / hop)),
            classes=class_names(truth),
            concurrent=concurrent,
            label_column=column,
            excluded_labels=settings.exclude_labels,
            descriptions=descriptions,
            trained_on=self.fingerprints(self.learnt_parts),
            real_channels=self._real_channels(),
        )

    def _truth_in(self, parts: Sequence[Part]) -> list[Segment]:
        return [
            segment
            for index, start, end in parts
            for segment in clip(self.truth[index], start, end)
        ]

    def fingerprints(self, parts: Sequence[Part]) -> dict[str, tuple[str, ...]]:
        return leaks.fingerprints_of(parts, self.dataset.recordings, self.tracks)

    def subjects_of(self, parts: Sequence[Part]) -> list[str]:
        return sorted({self.dataset.recordings[part.recording].subject for part in parts})

    def known_to(self, spec: Spec, parts: Sequence[Part], by_time: bool) -> dict[str, str]:
        """The subjects of `parts` whom the model of `spec` was trained on, and how that shows.

        A split by time does not claim new people, so there only the recordings themselves count.
        """
        streams = [name for name in spec.streams if name in self.spec.streams]
        new_people = self.dataset.subjects if by_time else self.settings.new_people
        return people.known_people(self.dataset, spec, self.subjects_of(parts), streams, new_people)

    @property
    def learnt_parts(self) -> list[Part]:
        return self.split.development if self.refits else self.split.train

    @property
    def refits(self) -> bool:
        """Whether validation data joins the training data for the last part of the schedule.

        It does only where harlab chose the validation data itself, and either test data gives the
        score or the user asks for it.
        """
        settings = self.settings
        return bool(
            settings.refit and not settings.val and (self.split.test or settings.train_on_all)
        )
