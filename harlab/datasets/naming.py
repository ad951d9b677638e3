"""Which files make a stream, under a name that stays the same from recording to recording."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.description import Description
from harlab.io.devices import GENERIC, Device
from harlab.io.formats import Format, Preview, Role
from harlab.io.tables import workbooks

_TIMESTAMP = re.compile(
    r"[-_ ]*(?<!\d)(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
    r"(?:[t_ -]?\d\d(?:[-_.:h]?\d\d){0,2}(?:[._]\d{3})?)?(?![0-9a-z])"
)
_NUMBER = re.compile(r"(.+?)[-_ .]*(\(|part|chunk|chapter)?[-_ ]?(\d{1,6})\)?")
_PART = re.compile(r"(part|chunk|chapter)\W?_?\d+$")
_GOPRO = re.compile(r"g(?:opr|[hxp](\d\d))(\d{4})")


def without_timestamp(name: str) -> str:
    return _TIMESTAMP.sub("", name).strip("-_ ")


@dataclass(frozen=True)
class File:
    """A recognised file, and its place in an export."""

    preview: Preview
    format: Format
    export: str = ""
    """The name of the zip or folder that an app exported it in."""
    alone: bool = False
    """It is the only stream of its zip or workbook, and is named after that."""

    @property
    def path(self) -> Path:
        return self.preview.path

    @property
    def role(self) -> Role:
        return self.format.role

    @property
    def head(self) -> str:
        return self.preview.head if self.role == "table" else ""

    @property
    def device(self) -> Device:
        return self.preview.device if self.role == "table" else GENERIC

    @property
    def _stem(self) -> str:
        return self.preview.stem + self.format.name_suffix

    @property
    def _stock_name(self) -> re.Match[str] | None:
        named_after_export = self.format.named_by_sensor or self.alone
        return re.fullmatch(
            self.format.stock_name, self.export if named_after_export else self._stem
        )

    @property
    def name(self) -> str:
        stem = self._stem
        return self.export if self.alone else f"{self.export}.{stem}" if self.export else stem

    @property
    def number(self) -> int | None:
        """A chapter number: after a word such as `part`, padded to three digits, or a GoPro's."""
        if self.role == "video" and (gopro := _GOPRO.fullmatch(self.name)):
            return int(gopro[1] or 0)
        match = _NUMBER.fullmatch(without_timestamp(self.name))
        padded = match and len(match[3]) > 2 and match[3].startswith("0")
        return int(match[3]) if match and (padded or match[2] not in (None, "(")) else None

    def candidate_names(self) -> list[str]:
        """Three names for its stream, shortest first. The first that is unambiguous is used."""
        if self.role == "video" and (gopro := _GOPRO.fullmatch(self.name)):
            return ["gopro", f"gopro_{gopro[2]}", self.name]
        if stock := self._stock_name:
            place = stock.groupdict().get("place") or self.format.name.casefold()
            short = self._stem if self.format.named_by_sensor else place
            return [short, f"{stock['serial']}.{short}" if stock["serial"] else short, self.name]
        dated = without_timestamp(self.export) != self.export and not self.alone
        plain = without_timestamp(self._stem if dated else self.name) or "log"
        prefix = f"{self.export}." if self.export and not dated and not self.alone else ""
        match = re.fullmatch(self.device.stream, plain.removeprefix(prefix))
        short = prefix + match[1] if match and match[1] else plain
        numbered = _NUMBER.fullmatch(plain)
        if short == plain and numbered:
            return [numbered[1].removesuffix(".sheet"), plain, plain]
        return [short, plain, f"{without_timestamp(self.export)}.{plain}" if dated else plain]

    @property
    def is_sheet(self) -> bool:
        return workbooks.is_sheet(self.path)

    @property
    def device_name(self) -> str:
        """A name that also says which of several devices it is, where its file or export does."""
        if self._stock_name:
            return self.candidate_names()[1]
        stem, export = without_timestamp(self._stem), without_timestamp(self.export)
        if serial := re.match(self.device.serial, stem):
            return f"{serial[1]}.{self.candidate_names()[0].rpartition('.')[2]}"
        named = (
            not _NUMBER.fullmatch(stem) if self.is_sheet else self.device.stream == GENERIC.stream
        )
        return f"{export}.{stem}" if export and named and (self.is_sheet or not self.alone) else ""

    def matches(self, pattern: str) -> bool:
        paths = (self.path, archives.on_disk(self.path)) if self.alone else (self.path,)
        return any(fnmatchcase(path.name.casefold(), pattern) for path in paths)

    def may_shorten_to(self, name: str) -> bool:
        """A lone `imu2.csv` keeps its number, and a first chapter does not."""
        plain = self.candidate_names()[1]
        numbered = _NUMBER.fullmatch(plain)
        return not numbered or numbered[1] != name or self.number in (0, 1)


def ambiguous_device_names(files: Sequence[File]) -> set[str]:
    """The device names in one recording that a shorter name would not tell apart."""
    groups: dict[str, set[str]] = defaultdict(set)
    for file in files:
        short = without_timestamp(file.export) if file.is_sheet else file.candidate_names()[0]
        groups[short] |= {file.device_name} - {""}
    return {name for names in groups.values() if len(names) > 1 for name in names}


def _in_order(files: Sequence[File]) -> list[File]:
    def key(file: File) -> list[object]:
        parts = re.split(r"(\d+)", file.name)
        natural = (int(part[:30]) if i % 2 else part for i, part in enumerate(parts))
        return [file.number or 0, *natural]

    return sorted(files, key=key)


def _can_be_joined(files: Sequence[File]) -> bool:
    kinds = {file.format.name if file.role == "signal" else file.role for file in files}
    return len(kinds) == 1 and kinds != {"capture"}


def _are_chunks(files: list[File], name: str, description: Description) -> bool:
    numbers = [file.number for file in files]
    chapters = numbers[0] in (0, 1) and numbers == [*range(numbers[0] or 0, 2**20)[: len(files)]]
    if not _can_be_joined(files):
        return False
    if files[0].role in ("video", "audio"):
        gopro_takes = {file.candidate_names()[1][:10] for file in files if name == "gopro"}
        return chapters and len(gopro_takes) < 2
    if chapters and all(_PART.search(file.name) for file in files):
        return True
    follow_on, paths = files[0].format.follow_on, [file.path for file in files]
    return follow_on is not None and follow_on(paths, name, description.of_stream(name))


def streams_in(
    files: Sequence[File],
    description: Description,
    ambiguous_devices: Collection[str],
    pass_over: Callable[[Path, str], None],
) -> dict[str, list[File]]:
    """The files of each stream. `ambiguous_devices` keep their full name even when alone."""
    streams: dict[str, list[File]] = {}
    remaining = _one_of_each_name(files, pass_over)
    for name, settings in description.streams.items():
        pattern = (settings.files or "").casefold()
        if matched := [file for file in remaining if file.matches(pattern)]:
            if len(matched) > 1 and not _can_be_joined(matched):
                raise HarlabError(
                    f"dataset.yaml, {name}: the files {settings.files} cannot be joined."
                )
            streams[name] = _in_order(matched)
            remaining = [file for file in remaining if file not in matched]
    described = set(description.streams).union(
        *([*entry.clocks, *entry.streams] for entry in description.recordings.values())
    )
    for tier in range(3):
        groups: dict[str, list[File]] = defaultdict(list)
        for file in _in_order(remaining):
            candidates = file.candidate_names()
            # A described name stays, unless it is the name that chunks share.
            if file.name in described and file.name != candidates[0]:
                groups[file.name].append(file)
            elif file.device_name in ambiguous_devices:
                groups[file.device_name].append(file)
            else:
                groups[candidates[tier]].append(file)
        for name, group in groups.items():
            others = [file for file in remaining if file not in group]
            taken = name in streams or any(file.name == name for file in others)
            lone = len(group) == 1 and (group[0].may_shorten_to(name) or group[0].name == name)
            if not taken and (lone or (len(group) > 1 and _are_chunks(group, name, description))):
                streams[name], remaining = group, others
    for file in remaining:
        if file.name in streams:
            raise HarlabError(f"{file.path} and dataset.yaml both name a stream {file.name!r}.")
        streams[file.name] = [file]
    return dict(sorted(streams.items()))


def unjoined_warnings(
    streams: Mapping[str, Sequence[File]], description: Description
) -> Iterator[str]:
    """A warning for files that are numbered or dated like chunks, but were not joined."""
    groups = defaultdict(list)
    for name, (file, *others) in streams.items():
        like_chunk = file.number is not None or without_timestamp(name) != name
        if like_chunk and not others and name not in description.streams:
            short, take, _ = file.candidate_names()
            groups[take if short == "gopro" else short, file.role].append(file)
    for (name, role), files in groups.items():
        if len(files) > 1 and role != "capture":
            names = [file.name if file.export else file.path.name for file in files]
            fix = f"`streams: {{{name}: {{files: '*{name.removeprefix('gopro_')}*'}}}}`"
            if all(_PART.search(file.name) for file in files):
                raise HarlabError(
                    f"{files[0].path.parent}: a part is missing among {listing(names, 6)}. Add "
                    f"it, or join them end to end in dataset.yaml: {fix}"
                )
            yield (
                f"{listing(names, 3)} are read as devices side by side. If they follow one "
                f"another, join them in dataset.yaml: {fix}"
            )


def _one_of_each_name(files: Sequence[File], pass_over: Callable[[Path, str], None]) -> list[File]:
    """Of files with one name, prefers an unpacked one, and then CSV before the formats below."""

    def rank(file: File) -> int:
        order = {".mvnx": 1, ".txt": 2, ".xlsx": 3, ".bvh": 4, ".trc": 5}
        position = 6 if file.role == "signal" else order.get(file.preview.suffix, 0)
        return 7 * archives.is_packed(file.path) + position

    kept: dict[str, File] = {}
    for file in sorted(files, key=rank):
        if (other := kept.setdefault(file.name, file)) is not file:
            if rank(other) == rank(file):
                raise HarlabError(
                    f"{other.path} and {file.path} are both {file.name!r}; rename one."
                )
            pass_over(file.path, f"{other.path.name} has the same name")
    return list(kept.values())
