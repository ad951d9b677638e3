"""Which files other than video and sound go into the copy, and what each is treated as."""

import gzip
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from harlab.apps.anonymise import annotations, private, tables
from harlab.apps.anonymise.originals import Originals
from harlab.apps.anonymise.private import Untreatable
from harlab.errors import HarlabError
from harlab.io import archives, formats, media
from harlab.io.description import FILE_NAME, PROVENANCE_FILE, SyntheticProvenance
from harlab.io.formats import binary
from harlab.io.tables import headerless
from harlab.io.tables.table import headers_in
from harlab.settings import read_yaml

_LOCATION_FILE = re.compile(
    r"(watch|phone|android)?[ _]?(location|gps|gnss|bluetooth|wifi|network)[a-z]*([\W_].*)?|"
    r".*(?<![a-z])(gps|gnss|android_location|latitude|longitude)(?![a-z]).*|lat|lon|lng"
)
"""Lists of the radios in range tell a place as well as coordinates do."""


def _is_labels(path: Path, originals: Originals) -> bool:
    """Or else it is a signal. Anything else is left out."""
    preview = formats.Preview(path)
    if preview.suffix in media.VIDEO_SUFFIXES + media.AUDIO_SUFFIXES:
        raise Untreatable("video and sound are treated only when unpacked")
    file_format = formats.recognise(preview)
    if file_format in binary.FORMATS:
        raise Untreatable("a device's binary file may name its wearer; export it as CSV")
    role = None if isinstance(file_format, str) else file_format.role
    is_known = role in ("labels", "signal", "capture") or originals.is_read(path)
    # Where the folder has no layout that harlab knows, any table with times counts as a signal.
    is_table = not originals.recordings and role == "table" and formats.has_time_column(preview)
    is_metadata = preview.stem == "metadata" and "platform" in preview.head.casefold()
    if role != "labels" and _LOCATION_FILE.fullmatch(preview.stem) and preview.head:
        if not any(map(private.private_among, headers_in(preview.head))):
            raise Untreatable("its name says that it holds locations")
        if preview.device.name:  # a device's file for this sensor alone
            raise Untreatable("it holds locations")
    if (is_known or is_table or is_metadata) and path.parent.name != "meta":
        return role == "labels" or originals.is_labels(path)
    if role == "table" and headerless.row_without_header(preview.head):
        raise Untreatable(f"it has no header; if it is a signal, give its `names` in {FILE_NAME}")
    raise Untreatable("it is no signal, label file, video or sound that harlab knows")


def _copy_plain(path: Path, copy: BinaryIO, originals: Originals) -> list[str]:
    is_labels, suffix = _is_labels(path, originals), archives.suffix_of(path)
    settings = originals.settings_of(path, is_labels)
    if suffix in (".eaf", ".mvnx"):
        return annotations.copy_xml(path, copy)
    if suffix == ".json":
        return annotations.copy_json(path, copy, settings.stream.encoding)
    if suffix in (".bvh", ".trc"):
        return annotations.copy_capture(path, copy, settings.stream.encoding)
    if suffix == ".xlsx":
        return tables.copy_workbook(path, copy, settings)
    if suffix == ".parquet":
        return tables.copy_parquet(path, copy, settings)
    return tables.copy_text(path, copy, settings)


def _copy_zip(
    path: Path, copy: BinaryIO, originals: Originals, leave_out: Callable[[Path, str], None]
) -> list[str]:
    removed = []
    with zipfile.ZipFile(copy, "w") as archive:
        for member in archives.members(path):
            name = member.relative_to(path).as_posix()
            with tempfile.TemporaryFile() as content:
                try:
                    originals.check_wanted(member)
                    if member.suffix.casefold() == ".zip":
                        raise Untreatable("it is a zip within a zip; unpack it")
                    notes = copy_data_file(member, content, originals, leave_out)
                except (Untreatable, HarlabError) as reason:
                    leave_out(member, str(reason))
                    continue
                removed += [f"{note} of {name}" for note in notes]
                entry = zipfile.ZipInfo(name)
                entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, content.seek(0, 2)
                content.seek(0)
                with archive.open(entry, "w") as packed:
                    shutil.copyfileobj(content, packed)
        if not archive.namelist():
            raise Untreatable("nothing in it can be treated")
    return removed


def copy_data_file(
    path: Path, copy: Any, originals: Originals, leave_out: Callable[[Path, str], None]
) -> list[str]:
    """Returns what was removed, or raises `Untreatable`. `leave_out` is for a zip's files."""
    if path.name == PROVENANCE_FILE:
        people = SyntheticProvenance.parse(read_yaml(path), path).model_dump(mode="json")
        copy.write(yaml.safe_dump(people).encode())
        return []
    if path.suffix.casefold() == ".zip":
        return _copy_zip(path, copy, originals, leave_out)
    if path.suffix.casefold() != ".gz":
        return _copy_plain(path, copy, originals)
    with tempfile.TemporaryFile() as content, gzip.GzipFile("", "wb", 6, copy, 0) as packed:
        removed = _copy_plain(path, content, originals)
        content.seek(0)
        shutil.copyfileobj(content, packed)
    return removed
