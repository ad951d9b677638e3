"""Which files make a stream, under a name that stays the same from recording to recording."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.description import Description, StreamDescription
from harlab.io.devices import ANY, Device
from harlab.io.tables import chunks, workbooks

Role = Literal["table", "capture", "video", "audio", "labels"]

_STAMP = re.compile(
    r"[-_ ]*(?<!\d)(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
    r"(?:[t_ -]?\d\d(?:[-_.:h]?\d\d){0,2}(?:[._]\d{3})?)?(?![0-9a-z])"
)
_NUMBER = re.compile(r"(.+?)[-_ .]*(\(|part|chunk|chapter)?[-_ ]?(\d{1,6})\)?")
_PART = re.compile(r"(part|chunk|chapter)\W?_?\d+$")
_GOPRO = re.compile(r"g(?:opr|[hxp](\d\d))(\d{4})")


def without_stamp(name: str) -> str:
    return _STAMP.sub("", name).strip("-_ ")


@dataclass(frozen=True)
class File:
    path: Path
    role: Role
    head: str = ""
    device: Device = ANY
    export: str = ""
    """The name of the zip or folder that an app exported it in."""
    alone: bool = False
    """It is the only stream of its zip, and takes that name."""

    @property
    def name(self) -> str:
        own = archives.stem_of(self.path)
        return self.export if self.alone else f"{self.export}.{own}" if self.export else own

    @property
    def number(self) -> int | None:
        """Of a chapter: after a word such as `part`, padded to three digits, or a GoPro's."""
        if self.role == "video" and (gopro := _GOPRO.fullmatch(self.name)):
            return int(gopro[1] or 0)
        found = _NUMBER.fullmatch(without_stamp(self.name))
        padded = found and len(found[3]) > 2 and found[3].startswith("0")
        return int(found[3]) if found and (padded or found[2] not in (None, "(")) else None

    def plain_names(self) -> list[str]:
        """Shortest first."""
        if self.role == "video" and (gopro := _GOPRO.fullmatch(self.name)):
            return ["gopro", f"gopro_{gopro[2]}", self.name]
        dated = without_stamp(self.export) != self.export and not self.alone
        plain = without_stamp(archives.stem_of(self.path) if dated else self.name) or "log"
        prefix = f"{self.export}." if self.export and not dated and not self.alone else ""
        picked = re.fullmatch(self.device.stream, plain.removeprefix(prefix))
        short = prefix + picked[1] if picked and picked[1] else plain
        numbered = _NUMBER.fullmatch(plain)
        if short == plain and numbered:
            return [numbered[1].removesuffix(".sheet"), plain, plain]
        return [short, plain, f"{without_stamp(self.export)}.{plain}" if dated else plain]

    @property
    def is_sheet(self) -> bool:
        return workbooks.is_sheet(self.path)

    @property
    def device_name(self) -> str:
        """A name that also says which of several devices it is, where its file or export does."""
        own, export = without_stamp(archives.stem_of(self.path)), without_stamp(self.export)
        if serial := re.match(self.device.serial, own):
            return f"{serial[1]}.{self.plain_names()[0].rpartition('.')[2]}"
        named = not _NUMBER.fullmatch(own) if self.is_sheet else self.device.stream == ANY.stream
        return f"{export}.{own}" if export and named and (self.is_sheet or not self.alone) else ""

    def matches(self, pattern: str) -> bool:
        paths = (self.path, archives.on_disk(self.path)) if self.alone else (self.path,)
        return any(fnmatchcase(own.name.casefold(), pattern) for own in paths)

    def may_lose(self, name: str) -> bool:
        """A lone `imu2.csv` keeps its number, and a first chapter does not."""
        plain = self.plain_names()[1]
        numbered = _NUMBER.fullmatch(plain)
        return not numbered or numbered[1] != name or self.number in (0, 1)


def side_by_side(files: Sequence[File]) -> set[str]:
    """The device names in one recording that a shorter name would not tell apart."""
    groups: dict[str, set[str]] = defaultdict(set)
    for file in files:
        short = without_stamp(file.export) if file.is_sheet else file.plain_names()[0]
        groups[short] |= {file.device_name} - {""}
    return {name for names in groups.values() if len(names) > 1 for name in names}


def _in_order(files: Sequence[File]) -> list[File]:
    def key(file: File) -> list[object]:
        parts = re.split(r"(\d+)", file.name)
        return [file.number or 0, *(int(p[:30]) if n % 2 else p for n, p in enumerate(parts))]

    return sorted(files, key=key)


def _are_chunks(files: list[File], name: str, description: Description) -> bool:
    numbers = [file.number for file in files]
    chapters = numbers[0] in (0, 1) and numbers == [*range(numbers[0] or 0, 2**20)[: len(files)]]
    if len({file.role for file in files}) > 1 or files[0].role == "capture":
        return False
    if files[0].role != "table":
        return (
            chapters and len({file.plain_names()[1][:10] for file in files if name == "gopro"}) < 2
        )
    if chapters and all(_PART.search(own.name) for own in files):
        return True
    given = description.streams.get(name, StreamDescription())
    return chunks.follow_on([file.path for file in files], name, given)


def streams_in(
    files: Sequence[File],
    description: Description,
    apart: Collection[str],
    pass_over: Callable[[Path, str], None],
) -> dict[str, list[File]]:
    """The device names in `apart` are kept, even where a recording has only one of them."""
    found: dict[str, list[File]] = {}
    left = _one_of_each_name(files, pass_over)
    for name, own in description.streams.items():
        pattern = (own.files or "").casefold()
        if named := [file for file in left if file.matches(pattern)]:
            if len(named) > 1 and {file.role for file in named} not in (
                {"table"},
                {"video"},
                {"audio"},
            ):
                raise HarlabError(f"dataset.yaml, {name}: the files {own.files} cannot be joined.")
            found[name], left = _in_order(named), [file for file in left if file not in named]
    clocked = {name for own in description.recordings.values() for name in own.clocks}
    described = {*description.streams, *clocked}
    for tier in range(3):
        groups: dict[str, list[File]] = defaultdict(list)
        for file in _in_order(left):
            # A described name stays, unless it is the name that chunks share.
            kept = file.name in described and file.name != file.plain_names()[0]
            plain = file.device_name if file.device_name in apart else file.plain_names()[tier]
            groups[file.name if kept else plain].append(file)
        for name, group in groups.items():
            taken = name in found or any(f.name == name and f not in group for f in left)
            lone = len(group) == 1 and (group[0].may_lose(name) or group[0].name == name)
            if not taken and (lone or (len(group) > 1 and _are_chunks(group, name, description))):
                found[name], left = group, [file for file in left if file not in group]
    for file in left:
        if file.name in found:
            raise HarlabError(f"{file.path} and dataset.yaml both name a stream {file.name!r}.")
        found[file.name] = [file]
    return dict(sorted(found.items()))


def unjoined(streams: Mapping[str, Sequence[File]], description: Description) -> Iterator[str]:
    """A question for files that are numbered or dated like chunks, but were not joined."""
    groups = defaultdict(list)
    for name, (file, *further) in streams.items():
        alike = file.number is not None or without_stamp(name) != name
        if alike and not further and name not in description.streams:
            short, take, _ = file.plain_names()
            groups[take if short == "gopro" else short, file.role].append(file)
    for (name, role), files in groups.items():
        if len(files) > 1 and role != "capture":
            names = [own.name if own.export else own.path.name for own in files]
            fix = f"`streams: {{{name}: {{files: '*{name.removeprefix('gopro_')}*'}}}}`"
            if all(_PART.search(own.name) for own in files):
                raise HarlabError(
                    f"{files[0].path.parent}: a part is missing among {listing(names, 6)}. Add "
                    f"it, or join them end to end in dataset.yaml: {fix}"
                )
            yield (
                f"{listing(names, 3)} are read as devices side by side. If they follow one "
                "another, "
                f"join them in dataset.yaml: {fix}"
            )


def _one_of_each_name(files: Sequence[File], pass_over: Callable[[Path, str], None]) -> list[File]:
    """A workbook, a packed copy or a BVH file gives way to a plainer or fuller one."""

    def rank(file: File) -> int:
        order = {".mvnx": 1, ".txt": 2, ".xlsx": 3, ".bvh": 4}
        return 5 * archives.is_packed(file.path) + order.get(archives.suffix_of(file.path), 0)

    kept: dict[str, File] = {}
    for file in sorted(files, key=rank):
        if (other := kept.setdefault(file.name, file)) is not file:
            if rank(other) == rank(file):
                raise HarlabError(
                    f"{other.path} and {file.path} are both {file.name!r}; rename one."
                )
            pass_over(file.path, f"{other.path.name} has the same name")
    return list(kept.values())
