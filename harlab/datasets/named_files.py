"""Folders whose paths say who did what, as the `layout` of `dataset.yaml` spells out."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from harlab.datasets import long_table
from harlab.datasets.assembly import assemble
from harlab.datasets.contents import Contents, children
from harlab.datasets.naming import File, ambiguous_device_names, without_timestamp
from harlab.datasets.pattern import PathNames, Pattern
from harlab.datasets.shared_labels import FILES, SharedLabels, extent_of, table_among
from harlab.errors import HarlabError, listing
from harlab.io import archives, descriptions, formats
from harlab.io.annotations.labels import Labels
from harlab.io.description import FILE_NAME, Description
from harlab.io.formats import LABEL_FILES
from harlab.io.sources import LabelSource, Layout, RecordingSources
from harlab.io.tables.sensors import RECORDINGS, SUBJECTS
from harlab.io.tables.times import NS, Instants
from harlab.recording import Dataset, label_key
from harlab.settings import read_yaml

log = logging.getLogger(__name__)

MAX_DEPTH = 8
_NO_MATCH = "it does not match `layout`"
_STREAM_OF_ROLE = {"table": "sensor", "capture": "skeleton", "video": "video", "audio": "audio"}


@dataclass(frozen=True)
class _NamedFile:
    file: File
    """It is named after its stream."""
    subject: str
    recording: str
    label: str
    marks: tuple[str, ...]
    """The rest of its path, which tells it from other files with the same names."""


def root_of(path: Path) -> Path | None:
    """The nearest folder with a `dataset.yaml`, if that states a `layout` that concerns `path`."""
    root = next((f for f in [path, *path.parents][:MAX_DEPTH] if (f / FILE_NAME).is_file()), None)
    if root is None or not (layout := read_yaml(root / FILE_NAME).get("layout")):
        return None
    if root == (path.parent if path.is_file() else path):
        return root
    matches = _matches(Pattern(str(layout)), list(files_under(root)), root)
    return root if any(file.is_relative_to(path) for file in matches) else None


def files_under(folder: Path, depth: int = MAX_DEPTH) -> Iterator[Path]:
    """Without hidden files, run folders and `dataset.yaml`."""
    for path in children(folder):
        if path.name.startswith((".", "~$", "__")) or path.name == FILE_NAME:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and depth > 1 and not folder.resolve().is_relative_to(path.resolve()):
            yield from files_under(path, depth - 1)


def shipped_advice(paths: Sequence[Path]) -> str:
    """A sentence for a refusal, where the files are named as those of a public data set."""
    for name, file in descriptions.shipped().items():
        pattern = Pattern(read_yaml(file)["layout"])
        if any(pattern.match(path.parts[-pattern.depth :]) for path in paths):
            return f" If this is the public data set {name}, pass `--dataset {name}`."
    return ""


def find(path: Path, root: Path, description: Description) -> Layout:
    """The recordings at or under `path`. The pattern is over the paths from `root`."""
    pattern = Pattern(description.layout or "")
    paths = [path] if path.is_file() and root == path else list(files_under(root))
    root = root.parent if root.is_file() else root
    matches = _matches(pattern, paths, root)
    if path.is_file():  # a file that is asked for by name need not match
        matches.setdefault(path, PathNames({}))
    passed_over = dict.fromkeys(sorted({*paths} - {*matches}), _NO_MATCH)
    beside_all = [
        file
        for file in paths
        if file.parent == root and (file not in matches or archives.stem_of(file) in LABEL_FILES)
    ]
    for file in beside_all:
        matches.pop(file, None)
    passed_over |= dict.fromkeys(beside_all, _NO_MATCH)
    label_table = table_among(beside_all, (*SUBJECTS, *RECORDINGS, *FILES), passed_over)
    named = _named(pattern, matches, root, description, passed_over)
    groups = _recordings(named)
    ambiguous = {
        name
        for group in groups.values()
        for name in ambiguous_device_names([entry.file for entry in group])
    }
    recordings, warnings = list[RecordingSources](), list[str]()
    roster: dict[str, list[str]] = defaultdict(list)
    spelling: dict[str, str] = {}
    shared = SharedLabels(description, lambda: roster)
    for (subject, name), group in groups.items():
        files = [entry.file for entry in group]
        if not any(file.path.is_relative_to(path) for file in files):
            roster[subject].append(name)
            continue
        contents = Contents(root, [file for file in files if file.path.is_relative_to(path)])
        if whole := contents.recording(description, ambiguous):
            whole = replace(whole, subject=subject, name=name)
            is_named = "subject" in pattern.fields
            people = [
                replace(
                    person,
                    subject=spelling.setdefault(label_key(person.subject), person.subject),
                    name=person.name if name == "recording" else f"{name}-{person.name}",
                )
                for person in (
                    [] if is_named else long_table.recordings_in(contents, description, 1)
                )
            ]
            for sources in people or [whole]:
                roster[sources.subject].append(sources.name)
                if group[0].label and not contents.labels and not label_table:
                    read = partial(_whole_recording, sources, description, group[0].label)
                    recordings.append(replace(sources, labels=LabelSource((files[0].path,), read)))
                else:
                    beside = [file.path for file in contents.labels] if people else []
                    recordings.append(shared.attach(sources, [*beside, label_table]))
        passed_over |= contents.passed_over
        warnings += contents.warnings
    reasons = {
        file.relative_to(root).as_posix(): reason
        for file, reason in sorted(passed_over.items())
        if file.is_relative_to(path)
    }
    if not recordings:
        examples = listing((f"{name} ({reason})" for name, reason in reasons.items()), 4)
        raise HarlabError(
            f"{path} holds no recordings by the layout {pattern.text}. Passed over: {examples}."
        )
    endings = {archives.suffix_of(file) for file in matches} - {".txt"}
    missed = [name for name, reason in reasons.items() if reason == _NO_MATCH]
    if missed := [name for name in missed if archives.suffix_of(Path(name)) in endings]:
        warnings.insert(0, f"`layout` does not match {listing(missed, 3)}; these are left out.")
    for warning in [*dict.fromkeys(warnings)][:3]:
        log.warning("%s", warning)
    return Layout(root, recordings, Dataset(path.name, (), passed_over=reasons))


def _matches(pattern: Pattern, paths: Sequence[Path], root: Path) -> dict[Path, PathNames]:
    """The pattern starts at `root`; failing that, in its subfolders; failing that, above it."""
    depths = [*range(pattern.depth, MAX_DEPTH + 1), *range(pattern.depth - 1, 0, -1)]
    by_depth = defaultdict(list)
    for path in paths:
        by_depth[len(path.parts) - len(root.parts)].append(path)
    for depth in depths:
        matches = {
            # Folders above the pattern's start tell recordings apart, as a `*` does.
            path: replace(names, stars=(*names.stars, *path.parts[-depth : -pattern.depth]))
            for path in by_depth[depth]
            if (names := pattern.match(_as_signal(path, pattern).parts[-pattern.depth :]))
        }
        if matches:
            return matches
    return {}


def _as_signal(path: Path, pattern: Pattern) -> Path:
    """`anna_labels.csv` and `anna.eaf` go with `anna.csv`, so they are matched under that name."""
    stem = re.sub(rf"(?i)(?<=.)[-_. ]({'|'.join(LABEL_FILES)})$", "", path.stem)
    if "stream" in pattern.fields or (stem == path.stem and path.suffix.casefold() != ".eaf"):
        return path
    ending = re.search(r"\.\w+$", pattern.file_name)
    return path.with_name(stem + (ending[0] if ending else path.suffix))


def _tidy(text: str) -> str:
    return re.sub(r"[\\:\x00-\x1f]", "-", text).strip("-_. ")


def _named(
    pattern: Pattern,
    matches: dict[Path, PathNames],
    root: Path,
    description: Description,
    passed_over: dict[Path, str],
) -> list[_NamedFile]:
    spelling: dict[str, str] = {}  # `Ann` and `ann` are one person
    stream_in_name = _streams_in_names(pattern, matches)
    named = []
    for path, names in matches.items():
        subject = _tidy(names.fields.get("subject", root.name)) or "subject"
        subject = spelling.setdefault(label_key(subject), subject)
        stream = names.fields.get("stream", stream_in_name.get(path, "")).casefold()
        contents = Contents.of(path.parent, only=path)
        passed_over |= contents.passed_over
        for file in contents.files:
            marks, stem = names.stars, archives.stem_of(path)
            device = re.fullmatch(file.device.stream, stem)
            if file.export and not file.alone:  # one of several in a zip or workbook
                file = replace(file, export=stream)
            elif not stream and device and device[1] and device[1] != stem:
                # The device's own file names say the stream, and share what comes before it.
                dated = re.search(r"\d{4}-\d\d-\d\d[^_ ]*", stem)
                before = stem[: dated.end() if dated else device.start(1)]
                marks = (*path.relative_to(root).parts[:-1], before)
            elif stream in LABEL_FILES or file.role == "labels":
                file = replace(file, format=formats.LABELS)
            else:
                file = replace(file, export=stream or _stream_of(file, description), alone=True)
            recording, label = (names.fields.get(field, "") for field in ("recording", "label"))
            named.append(_NamedFile(file, subject, _tidy(recording), label, marks))
    return named


def _streams_in_names(pattern: Pattern, matches: dict[Path, PathNames]) -> dict[Path, str]:
    """Without `{stream}`, a file's name is its stream if it has no other part to play."""
    is_fixed = not re.search(r"[{*]", pattern.file_name)
    is_free = "recording" in pattern.fields and "{" not in pattern.file_name
    if "stream" in pattern.fields or not (is_fixed or is_free):
        return {}
    return {path: without_timestamp(archives.stem_of(path)) for path in matches}


def _stream_of(file: File, description: Description) -> str:
    if file.role == "table" and len(description.streams) == 1:
        return next(iter(description.streams))
    return _STREAM_OF_ROLE[file.role]


def _recordings(named: Sequence[_NamedFile]) -> dict[tuple[str, str], list[_NamedFile]]:
    """Files with the same names are one recording, unless that would give it a stream twice.

    What a `*` stood for then tells them apart, so two takes are never folded into one.
    """
    groups = defaultdict(list)
    for entry in named:
        groups[entry.subject, label_key(entry.label), label_key(entry.recording)].append(entry)
    recordings: dict[tuple[str, str], list[_NamedFile]] = {}
    for group in groups.values():
        marks_of = _telling_marks(group)
        takes = defaultdict(list)
        for entry in group:
            takes[marks_of(entry)].append(entry)
        for marks, files in takes.items():
            words = [group[0].label, group[0].recording, *marks]
            name = "-".join(filter(None, map(_tidy, words))) or "recording"
            while (group[0].subject, name) in recordings:
                name += "+"
            recordings[group[0].subject, name] = files
    return dict(sorted(recordings.items()))


def _telling_marks(group: Sequence[_NamedFile]) -> Callable[[_NamedFile], tuple[str, ...]]:
    """The marks that differ between two files of one stream."""
    by_stream = defaultdict(list)
    for entry in group:
        if (file := entry.file).role != "labels":
            by_stream[file.name if file.export else file.candidate_names()[0]].append(entry.marks)
    positions = sorted(
        {
            position
            for all_marks in by_stream.values()
            for position, values in enumerate(zip(*all_marks, strict=False))
            if len(set(values)) > 1
        }
    )
    return lambda entry: tuple(entry.marks[i] for i in positions if i < len(entry.marks))


def _whole_recording(
    sources: RecordingSources, description: Description, label: str, *_: object
) -> Labels:
    unlabelled = description.model_copy(update={"label_folder": None})
    edges = extent_of(assemble(replace(sources, labels=None), unlabelled))
    start, end = (Instants(np.array([round(edge * NS)]), "elapsed") for edge in edges)
    return Labels(start, end, [{"label": label}])
