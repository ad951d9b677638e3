"""What the quality checks found, in sentences and by kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from harlab.apps.inspect.tables import MIN_SHARE_LOST
from harlab.data.copies import copies, places_in
from harlab.data.label_checks import label_problems
from harlab.data.label_codes import label_codes
from harlab.data.truth import segments_of, spans_of
from harlab.dsp.faults import duration
from harlab.errors import listing
from harlab.io.description import FILE_NAME, Description
from harlab.io.sources import SOUND_TRACK
from harlab.recording import MODEL_LABELLED, Dataset, Interval, label_key, merge_intervals
from harlab.report import figures

Facts = Mapping[str, Any]
Finding = tuple[str, str]
"""Its kind, and the sentence."""

KINDS = (
    *("Layout", "Duplicates", "Labels", "Units", "Channels", "Orientation", "Not worn"),
    *("Lost joints", "Gaps", "Clocks", "Lost samples", "Flat or empty channels", "Clipping"),
)
"""In the order of their harm to a score."""
_TURNED = -0.5
"""The cosine between a recording's gravity and the usual one, below which a sensor is turned."""
_STEADY = 0.7
"""The least mean cosine among the other recordings, for an activity to have a usual gravity."""


def by_kind(recordings: Sequence[Facts], dataset: Dataset) -> dict[str, list[str]]:
    by_name: dict[str, dict[str, Facts]] = defaultdict(dict)
    findings = [*_duplicates(dataset), *_false_scores(recordings, dataset)]
    findings += [*_classes(recordings, dataset), *_gaps(recordings)]
    for recording in recordings:
        place = _place(recording)
        for stream in recording["streams"]:
            by_name[stream["name"]][place] = stream
            findings += [(k, f"{place}, {stream['name']}: {s}") for k, s in _in_stream(stream)]
        findings += [(kind, f"{place}: {text}") for kind, text in _in_recording(recording)]
    for name, streams in by_name.items():
        between = [*_units_and_channels(streams), *_orientations(streams)]
        findings += [(kind, f"{name}: {text}") for kind, text in between]
    grouped: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for kind, text in findings:
        grouped[kind].append(text)
    return {kind: texts for kind, texts in grouped.items() if texts}


def _place(recording: Facts) -> str:
    return f"{recording['subject']}/{recording['recording']}"


def _duplicates(dataset: Dataset) -> Iterator[Finding]:
    """A sound track is not named, since its video is."""
    streams = {*dataset.streams}
    places = places_in(dataset.recordings, sorted(streams - {s + SOUND_TRACK for s in streams}))
    group_of: dict[str, set[str]] = {}
    for pair in copies(places, places):
        copy, original = (f"{place.recording}/{place.stream}" for place in pair)
        group = group_of.setdefault(original, group_of.get(copy, {original}))
        group |= {copy, original}
        group_of.setdefault(copy, group)
    for names in sorted({id(group): sorted(group) for group in group_of.values()}.values()):
        text = f"{listing(names, 4)} are duplicates, whole or in part"
        yield "Duplicates", f"{text}, which can put test data into training"


def _false_scores(recordings: Sequence[Facts], dataset: Dataset) -> Iterator[Finding]:
    """What `fit` would refuse or remove."""
    extents = {
        _place(recording): (
            min(stream["start"] for stream in recording["streams"]),
            max(stream["start"] + stream["duration"] for stream in recording["streams"]),
        )
        for recording in recordings
    }
    for problem in label_problems(dataset, extents):
        yield "Labels", problem
    labelled = [(r, segments_of(spans_of(r), "label", (), [])) for r in dataset.recordings]
    for name in dataset.streams:
        if codes := label_codes(labelled, name):
            yield (
                "Labels",
                f"{name}: {listing(codes)} is the label as a number; `fit` leaves it out",
            )


def _classes(recordings: Sequence[Facts], dataset: Dataset) -> Iterator[Finding]:
    renamed = Description.parse(dataset.description, FILE_NAME).rename
    if dropped := [old for old, new in renamed.items() if not new]:
        yield "Labels", f"`rename` in dataset.yaml leaves out the spans of {listing(dropped, 4)}"
    people, spelling = defaultdict(set), dict[str, str]()
    for recording in recordings:
        for label in recording["labels"]:
            spelling.setdefault(label_key(label), label)
            people[label_key(label)].add(min(dataset.ids_of([recording["subject"]])))
    if len(set().union(*people.values())) > 1:
        for key, (subject, *others) in people.items():
            if not others:
                text = f"Only {subject} has the class {spelling[key]}"
                yield "Labels", f"{text}, so it cannot be scored on someone new"


def _gaps(recordings: Sequence[Facts]) -> Iterator[Finding]:
    """The longest first, among streams and within each."""
    longest_first = []
    for recording in recordings:
        for stream in recording["streams"]:
            if gaps := stream["gaps"]:
                text = f"{_place(recording)}, {stream['name']}: no signal {_stretches(gaps)}"
                longest_first.append((min(start - end for start, end in gaps), text))
    return (("Gaps", text) for _, text in sorted(longest_first))


def _stretches(stretches: Sequence[Interval]) -> str:
    """The three longest."""
    ordered = sorted(stretches, key=lambda stretch: stretch[0] - stretch[1])
    return listing((f"from {a:g} to {b:g} s ({figures.duration(b - a)})" for a, b in ordered), 3)


def _in_stream(stream: Facts) -> Iterator[Finding]:
    for channel, stretches in stream["unworn"].items():
        yield "Not worn", f"the sensor of {channel} is off the body {_stretches(stretches)}"
    if by_joint := stream["lost_joints"]:
        longest_first = sorted(by_joint, key=lambda joint: -duration(by_joint[joint]))
        stretches = merge_intervals(chain(*by_joint.values()))
        yield "Lost joints", f"the tracker lost {listing(longest_first, 4)} {_stretches(stretches)}"
    if count := stream["retimed_or_dropped"]:
        yield "Clocks", f"{count} repeated or backward timestamps were put in order"
    if (lost := stream["share_lost"]) >= MIN_SHARE_LOST:
        yield "Lost samples", f"it ran at {stream['rate']:.4g} Hz, with {lost:.0%} lost"
    if stream["constant_channels"]:
        yield "Flat or empty channels", f"{listing(stream['constant_channels'])} never changes"
    if stream["empty_cells"]:
        yield "Flat or empty channels", f"empty cells in {listing(stream['empty_cells'])}"
    if stream["clipped_samples"]:
        counts = (f"{name} ({count} samples)" for name, count in stream["clipped_samples"].items())
        yield "Clipping", f"clipped at the sensor's limit: {listing(counts, 6)}"
    for channel, unit in stream["units_by_gravity"].items():
        stated = stream["units"][stream["channels"].index(channel)]
        text = f"{channel} is said to be in {stated}, but gravity shows {unit}. Correct `units`"
        yield "Units", text


def _in_recording(recording: Facts) -> Iterator[Finding]:
    early = min(recording["streams"], key=lambda stream: stream["start"] + stream["duration"])
    late = max(recording["streams"], key=lambda stream: stream["start"])
    if late["start"] > early["start"] + early["duration"]:
        text = f"{late['name']} starts {late['start'] - early['start']:g} s after {early['name']}"
        yield "Clocks", f"{text}, and they never overlap. Check `timezone`, or run `harlab sync`"
    columns = [name for name in recording["label_columns"] if name != MODEL_LABELLED]
    if columns not in ([], ["text"]) and "label" not in columns:
        text = f"no column is called label. Choose with --label-column from {listing(columns)}"
        yield "Labels", text


def _units_and_channels(streams: Mapping[str, Facts]) -> Iterator[Finding]:
    """`streams` are those of one name, by recording."""
    units: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for place, stream in streams.items():
        for channel, unit in zip(stream["channels"], stream["units"], strict=True):
            units[channel][unit].append(place)
    mixed = defaultdict(list)
    for channel, by_unit in units.items():
        if len(by_unit) > 1:
            where = "; ".join(
                f"{unit or 'no known unit'} in {listing(places, 2)}"
                for unit, places in by_unit.items()
            )
            advice = "State `units`" if None in by_unit else "harlab converts them"
            mixed[f"{where}. {advice}"].append(channel)
    for where, channels in mixed.items():
        yield "Units", f"{listing(channels, 3)} come in {where}"
    channel_sets = {place: frozenset(stream["channels"]) for place, stream in streams.items()}
    [(commonest, _)] = Counter(channel_sets.values()).most_common(1)
    if lacking := [place for place in streams if commonest - channel_sets[place]]:
        yield "Channels", f"{listing(lacking, 3)} lack channels that most recordings have"


def _orientations(streams: Mapping[str, Facts]) -> Iterator[Finding]:
    """Gravity is compared within each activity, since a posture turns a sensor too."""
    gravity: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(dict))
    for place, stream in streams.items():
        for channel, overall in stream["gravity"].items():
            for label, direction in (stream["gravity_by_label"][channel] or {"": overall}).items():
                gravity[channel][label][place] = direction
    for _, by_label in sorted(gravity.items()):
        unlabelled = _are_turned(by_label.pop("", {}))
        votes = defaultdict(list)
        for by_place in by_label.values():
            for place, is_turned in _are_turned(by_place).items():
                votes[place].append(is_turned)
        labelled = {place: 2 * sum(turned) > len(turned) for place, turned in votes.items()}
        for verdicts, text in (
            (labelled, "worn upside down"),
            (unlabelled, "another posture, or a turned sensor: gravity points the other way"),
        ):
            if turned := list(compress(verdicts, verdicts.values())):
                others = [place for place in verdicts if not verdicts[place]]
                yield "Orientation", f"{text} in {listing(turned, 3)}, against {listing(others, 2)}"


def _are_turned(directions: Mapping[str, list[float]]) -> dict[str, bool]:
    """Empty where the recordings have no usual direction to differ from."""
    if len(directions) < 2:
        return {}
    gravity = np.array(list(directions.values()))
    cosines = gravity @ gravity[(gravity @ gravity.sum(0)).round(2).argmax()]
    if cosines[cosines >= _TURNED].mean() < _STEADY:
        return {}
    return dict(zip(directions, (cosines < _TURNED).tolist(), strict=True))
