"""Each stream's clock against the others', as lines for `dataset.yaml`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from pathlib import Path

import numpy as np

from harlab.apps.sync.figures import before_and_after
from harlab.apps.sync.matching import Match, match
from harlab.datasets import computed, open_dataset
from harlab.dsp.motion_energy import MotionEnergy, motion_energy
from harlab.errors import HarlabError, unknown
from harlab.files import check_replaceable, write_text
from harlab.io.description import ClockDescription, Description, RecordingDescription
from harlab.io.sources import SOUND_TRACK
from harlab.io.tables.times import NS
from harlab.progress import with_progress
from harlab.recording import Recording, Signal
from harlab.report import page
from harlab.training import run_folder

_CLEAR = 5
"""The margin from which a match is good to 0.05 s. Below it, one limb may merely lead another."""


def _device_of(stream: str) -> str:
    ending = next(filter(stream.endswith, (SOUND_TRACK, *computed.MODULES)), "")
    return stream.removesuffix(ending)


@dataclass
class Clocks:
    """Of one recording. A video, its sound track and its pose are one device."""

    recording: Recording
    energies: dict[str, MotionEnergy] = field(default_factory=dict)
    dated: set[str] = field(default_factory=set)
    """The streams with absolute timestamps."""
    reference: str = ""
    matches: dict[str, Match] = field(default_factory=dict)
    """By device, to the reference's clock."""
    lines: dict[str, ClockDescription] = field(default_factory=dict)
    """By device, the entries for `dataset.yaml`."""

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(_device_of(name) for name in self.energies))

    def energies_of(self, device: str) -> list[MotionEnergy]:
        return [self.energies[name] for name in sorted(self.energies) if _device_of(name) == device]

    def in_step(self, device: str, correction: Match) -> bool:
        ends = self.energies_of(device)[0].times[[0, -1]]
        return np.abs(correction(ends) - ends).max() <= (
            0.045 if correction.margin >= _CLEAR else 0.15
        )

    def verdict(self, device: str) -> str:
        if device == self.reference:
            return "the reference"
        if device not in self.matches:
            times, other = (self.energies_of(name)[0].times for name in (device, self.reference))
            if len(times) and len(other) and max(times[0], other[0]) > min(times[-1], other[-1]):
                apart = abs(times[0] - other[0])
                return f"no reliable match; it starts {apart:.0f} s away, so try a larger --search"
            return "no reliable match"
        correction = self.matches[device]
        if self.in_step(device, correction):
            return "in step"
        drift = f", drift {correction.drift * 1e6:+.0f} ppm" if correction.drift else ""
        doubt = ", a weak match" if correction.margin < _CLEAR else ""
        return f"offset {correction.offset:+.2f} s{drift}{doubt}"


@dataclass(frozen=True)
class Synchronised:
    clocks: list[Clocks]
    report: Path

    def yaml(self) -> str:
        """Findings are comments, so that all of it can be pasted."""
        lines = [
            f"# {clocks.recording}, {device}: {clocks.verdict(device)}".replace("\n", " ")
            for clocks in self.clocks
            for device in clocks.devices
        ]
        if changed := [clocks for clocks in self.clocks if clocks.lines]:
            lines.append("recordings:")
        for clocks in changed:
            lines += [f"  {_key(str(clocks.recording))}:", "    clocks:"]
            for name, clock in clocks.lines.items():
                drift = f", drift_ppm: {clock.drift_ppm:.1f}" if clock.drift_ppm else ""
                lines.append(f"      {_key(name)}: {{offset: {clock.offset:.3f}{drift}}}")
        return "\n".join(lines) + "\n"


def _key(name: str) -> str:
    plain = all(letter.isalnum() or letter in "_./" for letter in name)
    return name if plain else json.dumps(name, ensure_ascii=False)


def sync(
    data: str | Path,
    reference: str | None = None,
    streams: Sequence[str] = (),
    *,
    search: float = 120.0,
    dataset: str | Path | None = None,
    out: Path | None = None,
) -> Synchronised:
    """Finds each stream's clock offset, of up to `search` seconds, against the stream `reference`.

    The result's `yaml()` gives the lines to paste into `dataset.yaml`. They include the corrections
    that it already has.
    """
    check_replaceable(out, page.HTML_PREFIX, "a report")
    opened, reference = open_dataset(data, dataset), reference and reference.casefold()
    description = Description.parse(opened.description, "dataset.yaml")
    wanted: list[str | None] = [name.casefold() for name in streams]
    if wanted and reference:
        wanted.append(reference)
    for name in filter(None, [*wanted, reference]):
        if not opened.has_stream(name):
            raise unknown("stream", name, opened.streams)
    measured = []
    for recording in with_progress(opened.recordings, "Matching"):
        chosen = wanted or (opened.default_streams and [*opened.default_streams, reference])
        names = [
            name
            for name in recording.stream_names([*wanted, reference])
            if name in chosen or not (chosen or recording.streams[name].extra)
        ]
        clocks = Clocks(recording)
        for name in names if len(names) > 1 else ():
            loaded = recording.streams[name].load()
            clocks.energies[name] = motion_energy(name, loaded)
            if isinstance(loaded, Signal) and loaded.dated:
                clocks.dated.add(name)
        device = reference and _device_of(reference)
        if len(clocks.devices) > 1 and (device is None or device in clocks.devices):
            _match_all(clocks, device, search)
            _write_lines(clocks, data, description)
            measured.append(clocks)
    if not measured:
        raise HarlabError(f"{data} has no recording with two devices to compare.")
    report = out or run_folder.new_folder(f"{opened.name}-sync") / "report.html"
    write_text(report, _page(opened.name, measured))
    return Synchronised(measured, report)


def _match_all(clocks: Clocks, reference: str | None, search: float) -> None:
    """Each device is tied to the one that it matches best, which need not be the reference."""
    devices, pairs = clocks.devices, dict[tuple[str, str], Match]()
    for one, other in combinations(devices, 2):
        energies = product(clocks.energies_of(one), clocks.energies_of(other))
        candidates = filter(None, (match(a, b, search) for a, b in energies))
        if best := max(candidates, key=lambda candidate: candidate.margin, default=None):
            pairs[one, other], pairs[other, one] = best, best.inverse()

    def tied_to(root: str) -> dict[str, Match]:
        """Along the maximum spanning tree of the margins."""
        to_root = {root: Match(0, 0)}
        while edges := [(a, b) for a, b in pairs if a in to_root and b not in to_root]:
            known, new = max(edges, key=lambda edge: pairs[edge].margin)
            to_root[new] = pairs[known, new].then(to_root[known])
        return to_root

    def support(root: str) -> tuple[int, int, bool]:
        to_root = tied_to(root)
        in_step = sum(clocks.in_step(device, to_root[device]) for device in to_root)
        return len(to_root), in_step, root in clocks.dated

    clocks.reference = reference or max(devices, key=support)
    clocks.matches = tied_to(clocks.reference)


def _write_lines(clocks: Clocks, data: str | Path, description: Description) -> None:
    name = str(clocks.recording)
    stated = description.recordings.get(name, RecordingDescription()).clocks
    lines = {}
    for device, correction in clocks.matches.items():
        if not clocks.in_step(device, correction):
            before = stated.get(device, ClockDescription())
            start = clocks.energies_of(device)[0].times[0]
            drift = (1 + before.drift_ppm * 1e-6) * (1 + correction.drift) - 1
            offset = before.offset + float(correction(start) - start)
            lines[device] = ClockDescription(offset=offset, drift_ppm=drift * 1e6)

    def described(moved: float) -> dict[str, ClockDescription]:
        """All entries, given that the recording's zero moves by `moved` seconds."""
        entries = dict(stated)
        for device in clocks.matches:
            shift = moved * ((device in clocks.dated) - (clocks.reference in clocks.dated))
            if device in lines or shift:
                clock = (stated | lines).get(device, ClockDescription())
                entries[device] = clock.model_copy(update={"offset": clock.offset + shift})
        return entries

    moved = 0.0
    if lines.keys() & clocks.dated and set(clocks.matches) - clocks.dated:
        # A corrected stream no longer sets zero, and elapsed times do not move with that.
        changed = {name: RecordingDescription(clocks=described(0))}
        again = open_dataset(data, description.model_copy(update={"recordings": changed}))
        [origin] = (recording.origin() for recording in again.recordings if str(recording) == name)
        moved = ((origin or 0) - (clocks.recording.origin() or 0)) / NS
    clocks.lines = described(moved) if lines else {}


def _page(name: str, measured: Sequence[Clocks]) -> str:
    points = max(200, min(6000, 200_000 // sum(len(clocks.energies) for clocks in measured)))
    rows, figures = [], page.Choices()
    for clocks in measured:
        recording = str(clocks.recording)
        rows += [[recording, device, clocks.verdict(device)] for device in clocks.devices]
        matches = {
            stream: clocks.matches[device]
            for stream in clocks.energies
            if (device := _device_of(stream)) in clocks.matches
        }
        figures[recording] = before_and_after(clocks.energies, matches, points)
    parts = {"Clocks": [["recording", "stream", "finding"], *rows], "Before and after": figures}
    hints = {"Before and after": "Each stream's motion energy. Zoom in on a jump or a clap."}
    return page.sections(f"Clocks: {name}", {}, [], parts, hints)
