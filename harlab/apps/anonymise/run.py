"""`harlab anonymise`: only what was treated is written, and all else is left out and named."""

import re
from collections.abc import Sequence
from pathlib import Path

from harlab.apps.anonymise import faces
from harlab.apps.anonymise.blanks import check_blanks, read_blanks
from harlab.apps.anonymise.data_files import copy_data_file
from harlab.apps.anonymise.description import description_of_copy
from harlab.apps.anonymise.folder import Copy, Treated, digest_of
from harlab.apps.anonymise.footage import FootageCopier, require_packages
from harlab.apps.anonymise.originals import Originals
from harlab.apps.anonymise.page import check_page
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.removals import Removals
from harlab.apps.anonymise.result import Anonymised
from harlab.apps.anonymise.writers import ENCODINGS
from harlab.errors import HarlabError
from harlab.files import check_replaceable, write_text
from harlab.io import archives, media
from harlab.io.description import FILE_NAME
from harlab.io.formats import FORMATS
from harlab.progress import with_progress
from harlab.report.page import HTML_PREFIX
from harlab.vision import people

REVISION = 3
"""Raise this with any change to what is written, so that older copies are made again."""
_FILE_SUFFIXES = {*ENCODINGS, ".zip", ".gz"}.union(*(known.suffixes for known in FORMATS))


def _check_places(originals: Originals, out: Path, page: Path) -> None:
    for folder in filter(None, (originals.data, originals.label_folder)):
        if out.is_relative_to(folder) or page.is_relative_to(folder):
            inside = out if out.is_relative_to(folder) else page
            raise HarlabError(f"{inside} is inside {folder}, which harlab only reads.")
        if folder.is_relative_to(out):
            raise HarlabError(f"{out} holds the originals. Choose a new folder for --out.")
    if (
        originals.is_described
        and (originals.root / FILE_NAME).exists()
        and out.is_relative_to(originals.root)
    ):
        raise HarlabError(f"{out} is inside {originals.root}, which harlab only reads.")
    if out.is_file():
        raise HarlabError(f"{out} is a file; --out takes a folder.")
    if not out.exists() and out.suffix.casefold() in _FILE_SUFFIXES:
        raise HarlabError(
            f"--out takes a folder, and {out.name} is a file's name. "
            f"Use --out {out.with_suffix('')}: the files keep their own names in it."
        )
    if page.is_relative_to(out):
        raise HarlabError(f"{page} would be shared with the copy. Put --page outside {out}.")
    check_replaceable(page, HTML_PREFIX, "a page of harlab")


class _Run:
    def __init__(
        self, originals: Originals, copy: Copy, result: Anonymised, removals: Removals
    ) -> None:
        self.originals, self.copy, self.result, self.removals = originals, copy, result, removals
        self.footage = FootageCopier()

    def leave_out(self, path: Path, reason: str) -> None:
        reason = re.sub(rf"^{re.escape(str(path))}[:,] ", "", reason).replace(f"{path} ", "it ", 1)
        self.result.left_out[self.originals.name_of(path)] = reason

    def _key(self, name: str, path: Path) -> str:
        suffix, version = path.suffix.casefold(), archives.version_of(path)
        if suffix in ENCODINGS:
            networks = suffix in media.VIDEO_SUFFIXES and (faces.REVISION, people.version())
            removed = self.removals.blanks_of(name), self.removals.is_muted
            return digest_of(REVISION, version, networks, removed)
        return digest_of(REVISION, version, self.originals.version_of_table(path))

    def _write(self, name: str, path: Path) -> None:
        self.originals.check_wanted(path)
        for earlier in map(self.originals.name_of, self.originals.chapters_before(path)):
            if earlier in self.result.left_out:
                raise Untreatable(f"its times count from the end of {earlier}, which is left out")
        treated, before = Treated(name, self._key(name, path)), self.copy.files.get(name)
        # A zip is always written again: only opening it tells which of its files are left out.
        if before and before.key == treated.key and path.suffix.casefold() != ".zip":
            self.result.unchanged += 1
            return
        with self.copy.writing(treated) as scratch:
            if path.suffix.casefold() in ENCODINGS:
                blanks = self.removals.blanks_of(name)
                self.footage.copy(path, scratch, blanks, treated, self.removals.is_muted)
            else:
                with scratch.open("w+b") as file:
                    treated.removed = copy_data_file(path, file, self.originals, self.leave_out)
            if self._key(name, path) != treated.key:
                raise Untreatable("it changed while it was read; run the command again")

    def treat(self, name: str) -> None:
        path = self.originals.files[name]
        try:
            self._write(name, path)
        except (Untreatable, HarlabError) as reason:
            self.leave_out(path, str(reason))
        except OSError as error:
            if str(error.filename) != str(path):  # the copy's disk, and not this original
                raise
            self.leave_out(path, f"it cannot be read ({error.strerror})")
        if name in self.result.left_out:
            self.copy.remove(name)

    def review_earlier(self, name: str) -> None:
        """A file of the copy for which DATA has no original."""
        if self.originals.is_unwanted(name):
            self.copy.remove(name)
            return
        if not (self.originals.root / name).exists():
            self.result.without_original.append(name)
        file = self.copy.files[name]
        lacks_blanks = {*self.removals.blanks_of(name)} - {(a, b) for a, b in file.blanks}
        if lacks_blanks or (self.removals.is_muted and file.silenced_seconds < file.sound_seconds):
            self.result.not_blanked.append(name)

    def describe(self) -> None:
        self.copy.remove(FILE_NAME)
        removed: dict[str, None] = {}
        if (text := description_of_copy(self.originals, self.copy.folder, removed)) is not None:
            with self.copy.writing(Treated(FILE_NAME, digest_of(text), list(removed))) as scratch:
                scratch.write_text(text, "utf-8")


def anonymise(
    data: str | Path,
    out: str | Path,
    *,
    leave_out: Sequence[str] = (),
    blank: str | Path | None = None,
    mute: bool = False,
    page: str | Path | None = None,
    dataset: str | Path | None = None,
) -> Anonymised:
    originals, out = Originals(Path(data), dataset, leave_out), Path(out).resolve()
    page = Path(page).resolve() if page else out.with_name(f"{out.name}.check.html")
    _check_places(originals, out, page)
    blanks = read_blanks(Path(blank)) if blank else {}
    result, copy = Anonymised(out, page), Copy(out, originals.root)
    originals.recall_patterns(Removals.read(copy.removals_file), ())
    wanted = {
        path.suffix.casefold()
        for name, path in originals.files.items()
        if not originals.is_unwanted(name)
    }
    FootageCopier().check_ready(wanted)
    require_packages(*["openpyxl"] * bool(wanted & {".xlsx", ".zip"}))
    with copy.opened():
        removals = Removals.read(copy.removals_file)  # again, now that no other run can add to it
        result.has_earlier_removals = removals != Removals()
        originals.recall_patterns(removals, copy.files)
        originals.check_patterns(removals, copy.files)
        if blank:
            files = {name: out / name for name in copy.files} | originals.files
            footage = {n: path for n, path in files.items() if path.suffix.casefold() in ENCODINGS}
            new = {
                name: intervals
                for name, intervals in blanks.items()
                if {*intervals} - {*removals.blanks_of(name)} and not originals.is_unwanted(name)
            }
            check_blanks(Path(blank), new, footage)
        removals.add(leave_out, blanks, mute)
        copy.save_removals(removals.as_text())
        run = _Run(originals, copy, result, removals)
        streams, others = originals.streams_and_others()
        for name in with_progress(streams, "Anonymising"):
            run.treat(name)
        for name in sorted(copy.files.keys() - originals.files.keys() - {FILE_NAME}):
            run.review_earlier(name)
        originals.keep_labels_to(copy.files)
        for name in with_progress(others, "Anonymising the other files"):
            run.treat(name)
        run.describe()
        result.files = sorted(copy.files.values(), key=lambda file: file.name)
        write_text(page, check_page(result))
    if not copy.files.keys() - {FILE_NAME}:
        reasons = "".join(f"\n{name}: {reason}" for name, reason in result.left_out.items())
        raise HarlabError(f"{data} holds nothing that can be anonymised.{reasons}")
    return result
