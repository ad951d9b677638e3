"""`harlab anonymise`: only what was treated is written, and all else is left out and named."""

from collections.abc import Sequence
from pathlib import Path

from harlab.apps.anonymise import faces
from harlab.apps.anonymise.blanks import read_blanks
from harlab.apps.anonymise.data_files import copy_data_file
from harlab.apps.anonymise.description import description_of_copy
from harlab.apps.anonymise.folder import Copy, Treated, digest_of
from harlab.apps.anonymise.footage import FootageCopier, require_packages
from harlab.apps.anonymise.originals import Originals
from harlab.apps.anonymise.page import check_page
from harlab.apps.anonymise.private import Untreatable
from harlab.apps.anonymise.result import Anonymised
from harlab.apps.anonymise.writers import ENCODINGS
from harlab.errors import HarlabError
from harlab.files import check_replaceable, write_text
from harlab.io import archives, media
from harlab.io.description import FILE_NAME
from harlab.progress import with_progress
from harlab.recording import Interval
from harlab.report.page import HTML_PREFIX
from harlab.vision import people

REVISION = 2
"""Raise this with any change to what is written, so that older copies are made again."""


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
    if page.is_relative_to(out):
        raise HarlabError(f"{page} would be shared with the copy. Put --page outside {out}.")
    check_replaceable(page, HTML_PREFIX, "a page of harlab")


class _Run:
    def __init__(
        self,
        originals: Originals,
        copy: Copy,
        result: Anonymised,
        blanks: dict[str, list[Interval]],
    ) -> None:
        self.originals, self.copy, self.result, self.blanks = originals, copy, result, blanks
        self.footage = FootageCopier()

    def leave_out(self, path: Path, reason: str) -> None:
        reason = reason.removeprefix(f"{path} ").removeprefix(f"{path}: ").removeprefix(f"{path}, ")
        self.result.left_out[self.originals.name_of(path)] = reason

    def _key(self, name: str, path: Path) -> str:
        suffix, version = path.suffix.casefold(), archives.version_of(path)
        if suffix in ENCODINGS:
            networks = suffix in media.VIDEO_SUFFIXES and (faces.REVISION, people.version())
            return digest_of(REVISION, version, networks, self.blanks.get(name))
        settings = [self.originals.settings_of(path, is_labels) for is_labels in (False, True)]
        return digest_of(REVISION, version, settings, self.originals.is_read(path))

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
                self.footage.copy(path, scratch, self.blanks.get(name, ()), treated)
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
    page: str | Path | None = None,
    dataset: str | Path | None = None,
) -> Anonymised:
    originals, out = Originals(Path(data), dataset, leave_out), Path(out).resolve()
    page = Path(page).resolve() if page else out.with_name(f"{out.name}.check.html")
    _check_places(originals, out, page)
    suffixes = {name: path.suffix.casefold() for name, path in originals.files.items()}
    footage = [name for name, suffix in suffixes.items() if suffix in ENCODINGS]
    blanks = read_blanks(Path(blank), footage) if blank else {}
    result, copy = Anonymised(out, page), Copy(out, originals.root)
    run = _Run(originals, copy, result, blanks)
    wanted = {suffix for name, suffix in suffixes.items() if not originals.is_unwanted(name)}
    run.footage.check_ready(wanted)
    require_packages(*["openpyxl"] * bool(wanted & {".xlsx", ".zip"}))
    with copy.opened():
        originals.check_patterns(copy.files)
        for name in with_progress(originals.in_order(), "Anonymising"):
            run.treat(name)
        for name in copy.files.keys() - originals.files.keys() - {FILE_NAME}:
            if originals.is_unwanted(name):
                copy.remove(name)
            elif not (originals.root / name).exists():
                result.without_original.append(name)
        run.describe()
        result.files = sorted(copy.files.values(), key=lambda file: file.name)
        write_text(page, check_page(result))
    if not copy.files.keys() - {FILE_NAME}:
        reasons = "".join(f"\n{name}: {reason}" for name, reason in result.left_out.items())
        raise HarlabError(f"{data} holds nothing that can be anonymised.{reasons}")
    return result
