"""The copy's `dataset.yaml`: valid for the files that it has, and with the original's times."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from harlab.apps.anonymise import private
from harlab.apps.anonymise.annotations import scrubbed_values
from harlab.apps.anonymise.originals import Originals
from harlab.datasets import layout_of
from harlab.datasets.assembly import assemble
from harlab.errors import HarlabError
from harlab.io.description import Description
from harlab.io.sources import RecordingSources, SensorSource
from harlab.recording import Recording, Signal

log = logging.getLogger(__name__)

Values = dict[str, Any]
_SAME_TIME = 1e-6


def _public(facts: Values, removed: dict[str, None]) -> Values:
    removed |= dict.fromkeys(filter(private.is_private_fact, facts))
    kept = {key: fact for key, fact in facts.items() if not private.is_private_fact(key)}
    return dict(scrubbed_values(kept, removed))


def _without_private_facts(values: Values, removed: dict[str, None]) -> None:
    for stream in values.get("streams", {}).values():
        if names := stream.get("names"):
            zeroed = {
                i for i in private.private_among(names) if not private.may_name_a_sensor(names[i])
            }
            stream["names"] = ["_" if i in zeroed else name for i, name in enumerate(names)]
        if columns := stream.get("columns"):
            gone = private.private_among(columns)
            stream["columns"] = [name for i, name in enumerate(columns) if i not in gone]
        units = list(stream.get("units", {}))
        for position in private.private_among(units):
            del stream["units"][units[position]]
    subjects = values.get("subjects", {})
    subjects |= {subject: _public(facts, removed) for subject, facts in subjects.items()}
    for recording in values.get("recordings", {}).values():
        if "attributes" in recording:
            recording["attributes"] = _public(recording["attributes"], removed)


def _keep_to(values: Values, recordings: Collection[RecordingSources]) -> None:
    """Drops what names a stream, recording or subject that the copy lacks."""
    streams_of = {f"{r.subject}/{r.name}": {*r.streams, *r.sound_tracks} for r in recordings}
    subjects = {recording.subject for recording in recordings}

    def only(entries: Values, names: Collection[str]) -> None:
        for name in list(entries):
            if name not in names and name.rpartition(".")[0] not in names:
                del entries[name]

    only(values.get("streams", {}), set().union(*streams_of.values()))
    only(values.get("recordings", {}), streams_of)
    only(values.get("subjects", {}), subjects)
    for name, recording in values.get("recordings", {}).items():
        for key in ("clocks", "streams"):
            only(recording.get(key, {}), streams_of.get(name, ()))
    groups = ([name for name in ids if name in subjects] for ids in values.pop("same_person", ()))
    if same_person := [ids for ids in groups if len(ids) > 1]:
        values["same_person"] = same_person


def _starts(recording: Recording, names: Collection[str]) -> dict[str, float]:
    """When each stream starts, counted from the first label where there is one."""
    zero = min((span.start for span in recording.spans()), default=0.0)
    loaded = {name: recording.streams[name].load() for name in names}
    return {
        name: float(stream.times[0] if isinstance(stream, Signal) else stream.start) - zero
        for name, stream in loaded.items()
    }


def _keep_in_step(values: Values, original: Recording, copy: RecordingSources, out: Path) -> None:
    """A table that is left out may have set time zero. Offsets then put the others back."""
    names = [
        name
        for name, source in copy.streams.items()
        if name in original.streams and not (isinstance(source, SensorSource) and source.extra)
    ]
    wanted = _starts(original, names)

    def errors() -> dict[str, float]:
        starts = _starts(assemble(copy, _parsed(values, out)), names)
        return {name: wanted[name] - starts[name] for name in names}

    if all(abs(error) < _SAME_TIME for error in errors().values()):
        return
    entry = values.setdefault("recordings", {}).setdefault(str(original), {})
    clocks = entry.setdefault("clocks", {})
    for name in names:  # first, since zero is the earliest stream without an entry
        clocks.setdefault(name, {})
    for name, error in errors().items():
        clocks[name]["offset"] = round(clocks[name].get("offset", 0.0) + error, 9)


def _parsed(values: Values, out: Path) -> Description:
    folder = {"label_folder": str(out / values["label_folder"])} if "label_folder" in values else {}
    return Description.model_validate(values | folder)


def description_of_copy(originals: Originals, out: Path, removed: dict[str, None]) -> str | None:
    """None where the copy needs none. Comments are not kept. `removed` gets what else goes."""
    values = originals.description.model_dump(mode="json", exclude_unset=True)
    _without_private_facts(values, removed)
    values.pop("label_folder", None)
    if (
        originals.label_folder
        and (out / (name := originals.name_of(originals.label_folder))).is_dir()
    ):
        values["label_folder"] = name
    try:
        copies = layout_of(out, _parsed(values, out)).recordings if originals.recordings else []
    except HarlabError as error:
        log.warning("harlab cannot read the copy as a data folder: %s", error)
        copies = []
    if copies:
        _keep_to(values, copies)
    by_name = {(sources.subject, sources.name): sources for sources in originals.recordings}
    for copy in copies:
        if not (original := by_name.get((copy.subject, copy.name))):
            continue
        if renamed := copy.streams.keys() - original.streams.keys():
            log.warning(
                "%s/%s: with files left out, the copy has a stream of another name: %s.",
                *(copy.subject, copy.name, ", ".join(sorted(renamed))),
            )
        if _table_count(copy) < _table_count(original):
            try:
                _keep_in_step(values, assemble(original, originals.description), copy, out)
            except HarlabError as error:
                log.warning(
                    "%s/%s has lost a table, and its times could not be compared with the "
                    "original's: %s",
                    *(copy.subject, copy.name, error),
                )
    if not values and not originals.is_described:
        return None
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def _table_count(recording: RecordingSources) -> int:
    sources = recording.streams.values()
    return sum(len(source.paths) for source in sources if isinstance(source, SensorSource))
