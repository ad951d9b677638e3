"""Each stream's clock against the others', as lines for `dataset.yaml`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from harlab.apps.sync.figures import before_and_after
from harlab.apps.sync.matching import Match, match
from harlab.datasets import open_dataset
from harlab.dsp.motion_energy import Stirring, stirring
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


@dataclass
class Clocks:
    """Of one recording. A video and its sound track are one device."""

    recording: Recording
    curves: dict[str, Stirring] = field(default_factory=dict)
    dated: set[str] = field(default_factory=set)
    reference: str = ""
    matches: dict[str, Match] = field(default_factory=dict)
    """By device, to the reference's clock."""
    lines: dict[str, ClockDescription] = field(default_factory=dict)

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(name.removesuffix(SOUND_TRACK) for name in self.curves))

    def own(self, device: str) -> list[Stirring]:
        return [self.curves[name] for name in (device, device + SOUND_TRACK) if name in self.curves]

    def in_step(self, device: str, found: Match) -> bool:
        ends = self.own(device)[0].times[[0, -1]]
        return np.abs(found(ends) - ends).max() <= (0.045 if found.margin >= _CLEAR else 0.15)

    def verdict(self, device: str) -> str:
        if device == self.reference:
            return "the reference"
        if device not in self.matches:
            own, other = (self.own(name)[0].times for name in (device, self.reference))
            if len(own) and len(other) and max(own[0], other[0]) > min(own[-1], other[-1]):
                apart = abs(own[0] - other[0])
                return f"no reliable match; it starts {apart:.0f} s away, so try a larger --search"
            return "no reliable match"
        found = self.matches[device]
        if self.in_step(device, found):
            return "in step"
        drift = f", drift {found.drift * 1e6:+.0f} ppm" * bool(found.drift)
        return f"offset {found.offset:+.2f} s{drift}" + ", a weak match" * (found.margin < _CLEAR)


@dataclass(frozen=True)
class Synchronised:
    clocks: list[Clocks]
    report: Path

    def yaml(self) -> str:
        """Findings are comments, so that all of it can be pasted."""
        lines = [
            f"# {own.recording}, {device}: {own.verdict(device)}".replace("\n", " ")
            for own in self.clocks
            for device in own.devices
        ]
        changed = [own for own in self.clocks if own.lines]
        for own in changed:
            lines += ["recordings:"] * (own is changed[0])
            lines += [f"  {_key(str(own.recording))}:", "    clocks:"]
            for name, clock in own.lines.items():
                drift = f", drift_ppm: {clock.drift_ppm:.1f}" * bool(clock.drift_ppm)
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
    """Offsets of up to `search` seconds. The lines include the corrections already stated."""
    check_replaceable(out, page.BEGINNING, "a report")
    found, reference = open_dataset(data, dataset), reference and reference.casefold()
    description = Description.parse(found.description, "dataset.yaml")
    wanted = [name.casefold() for name in streams] + [reference] * bool(streams and reference)
    for name in filter(None, [*wanted, reference]):
        if name not in found.streams:
            raise unknown("stream", name, found.streams)
    measured = []
    for recording in with_progress(found.recordings, "Matching"):
        chosen = wanted or (found.default_streams and [*found.default_streams, reference])
        names = [n for n, s in recording.streams.items() if n in chosen or not (chosen or s.extra)]
        clocks = Clocks(recording)
        for name in names if len(names) > 1 else ():
            loaded = recording.streams[name].load()
            clocks.curves[name] = stirring(name, loaded)
            clocks.dated |= {name} if isinstance(loaded, Signal) and loaded.dated else set()
        device = reference and reference.removesuffix(SOUND_TRACK)
        if len(clocks.devices) > 1 and (device is None or device in clocks.devices):
            _match_all(clocks, device, search)
            _write_lines(clocks, data, description)
            measured.append(clocks)
    if not measured:
        raise HarlabError(f"{data} has no recording with two devices to compare.")
    report = out or run_folder.create(None, f"{found.name}-sync") / "report.html"
    write_text(report, _page(found.name, measured))
    return Synchronised(measured, report)


def _match_all(clocks: Clocks, reference: str | None, search: float) -> None:
    """Each device is tied to the one that it matches best, which need not be the reference."""
    devices, pairs = clocks.devices, dict[tuple[str, str], Match]()
    for place, one in enumerate(devices):
        for other in devices[place + 1 :]:
            tried = (match(a, b, search) for a, b in product(clocks.own(one), clocks.own(other)))
            if best := max(filter(None, tried), key=lambda own: own.margin, default=None):
                pairs[one, other], pairs[other, one] = best, best.inverse()

    def tied_to(root: str) -> dict[str, Match]:
        found = {root: Match(0, 0)}
        while ties := [
            (own, a, b) for (a, b), own in pairs.items() if a in found and b not in found
        ]:
            own, known, new = max(ties, key=lambda tie: tie[0].margin)
            found[new] = own.then(found[known])
        return found

    def support(root: str) -> tuple[int, int, bool]:
        found = tied_to(root)
        return len(found), sum(clocks.in_step(*own) for own in found.items()), root in clocks.dated

    clocks.reference = reference or max(devices, key=support)
    clocks.matches = tied_to(clocks.reference)


def _write_lines(clocks: Clocks, data: str | Path, description: Description) -> None:
    name = str(clocks.recording)
    stated = description.recordings.get(name, RecordingDescription()).clocks
    lines = {}
    for device, found in clocks.matches.items():
        if not clocks.in_step(device, found):
            before, start = stated.get(device, ClockDescription()), clocks.own(device)[0].times[0]
            drift = (1 + before.drift_ppm * 1e-6) * (1 + found.drift) - 1
            lines[device] = before.offset + float(found(start) - start), drift * 1e6

    def described(moved: float) -> dict[str, ClockDescription]:
        sides = {
            own: (own in clocks.dated) - (clocks.reference in clocks.dated)
            for own in clocks.matches
        }
        changes = {
            own: lines.get(own, _as_pair(stated.get(own)))
            for own in sides
            if own in lines or (moved and sides[own])
        }
        return stated | {
            own: ClockDescription(offset=offset + sides[own] * moved, drift_ppm=drift)
            for own, (offset, drift) in changes.items()
        }

    moved = 0.0
    if lines.keys() & clocks.dated and set(clocks.matches) - clocks.dated:
        # A corrected stream no longer sets zero, and elapsed times do not move with that.
        changed = {name: RecordingDescription(clocks=described(0))}
        again = open_dataset(data, description.model_copy(update={"recordings": changed}))
        [origin] = (own.origin() for own in again.recordings if str(own) == name)
        moved = ((origin or 0) - (clocks.recording.origin() or 0)) / NS
    clocks.lines = described(moved) if lines else {}


def _as_pair(clock: ClockDescription | None) -> tuple[float, float]:
    return (clock.offset, clock.drift_ppm) if clock else (0.0, 0.0)


def _page(name: str, measured: Sequence[Clocks]) -> str:
    rows = [
        [str(own.recording), device, own.verdict(device)]
        for own in measured
        for device in own.devices
    ]
    points = max(200, min(6000, 200_000 // sum(len(own.curves) for own in measured)))
    drawn: Mapping[str, dict] = {
        str(own.recording): before_and_after(
            own.curves,
            {n: m for n in own.curves if (m := own.matches.get(n.removesuffix(SOUND_TRACK)))},
            points,
        )
        for own in measured
    }
    parts = {
        "Clocks": [["recording", "stream", "finding"], *rows],
        "Before and after": page.Choices(drawn),
    }
    hints = {"Before and after": "How much each stream stirs. Drag to zoom in on a jump or a clap."}
    return page.sections(f"Clocks: {name}", {}, [], parts, hints)
