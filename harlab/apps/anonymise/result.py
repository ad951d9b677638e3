"""What a run wrote and left out, in words."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harlab.apps.anonymise.folder import Treated
from harlab.apps.anonymise.rows import SCRUBBED_TEXT
from harlab.errors import listing

NOT_ANONYMISED = (
    "Not anonymised: the names of folders and files, ids of people and devices, dates, the words "
    "of labels and captions, bodies, clothes, badges, screens, rooms, and the way a person moves."
)


@dataclass
class Anonymised:
    out: Path
    page: Path
    files: list[Treated] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file."""
    unchanged: int = 0
    """How many files an earlier run had written already."""
    without_original: list[str] = field(default_factory=list)
    not_blanked: list[str] = field(default_factory=list)
    """Files of an earlier run that `--blank` or `--mute` could not change."""
    has_earlier_removals: bool = False

    def facts(self) -> dict[str, str]:
        earlier = f", {self.unchanged} of them from an earlier run" * bool(self.unchanged)
        count = f"{len(self.files)} file{'s' * (len(self.files) != 1)}"
        facts = {"Copy": f"{self.out}, with {count}{earlier}"}
        if frames := sum(file.frames for file in self.files):
            covered = sum(file.frames_with_heads for file in self.files)
            facts["Video"] = f"heads are covered in {covered:,} of {frames:,} frames"
            if blanked := sum(file.blanked_frames for file in self.files):
                facts["Video"] += f", and {blanked:,} more are blanked"
        if seconds := sum(file.sound_seconds for file in self.files):
            silenced = sum(file.silenced_seconds for file in self.files)
            facts["Sound"] = f"{silenced:,.1f} of {seconds:,.1f} s are silenced"
        return facts

    def notes(self) -> list[str]:
        notes = [NOT_ANONYMISED]
        if empty := [
            file.name
            for file in self.files
            if file.frames > file.blanked_frames and not file.frames_with_heads
        ]:
            notes.append(
                f"Nobody was found in {listing(empty)}, so no head is covered there. Watch these, "
                "and use --blank or --leave-out if someone shows."
            )
        if self.without_original:
            notes.append(
                f"The originals of {listing(self.without_original)} are gone. Their copies stay "
                "until you delete them."
            )
        if self.not_blanked:
            notes.append(
                f"Not blanked or muted: {listing(self.not_blanked, len(self.not_blanked))}. The "
                "original is gone or outside DATA, so the copy is as it was. Remove it with "
                "--leave-out."
            )
        if self.has_earlier_removals:
            notes.append(
                "What earlier runs left out, blanked or muted stays so. Delete the copy to start "
                "afresh."
            )
        return notes

    def summary(self) -> str:
        lines = [f"{name}: {fact}" for name, fact in self.facts().items()]
        names_by_removal = defaultdict(list)
        for file in self.files:
            if file.removed:
                names_by_removal["; ".join(file.removed)].append(file.name)
        lines += [
            # A changed text may have been a harmless one, so each of those files is named.
            f"Removed from {listing(names, len(names) if SCRUBBED_TEXT in what else 3)}: {what}"
            for what, names in names_by_removal.items()
        ]
        lines += [f"Left out {name}: {reason}" for name, reason in self.left_out.items()]
        check = (
            f"Look through {self.page} before you share the copy, and keep that page to yourself."
        )
        return "\n".join([*lines, *self.notes(), check])
