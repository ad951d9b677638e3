"""Notices a folder whose files are many recordings, and works out the `layout` that says so."""

import logging
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import yaml

from harlab.datasets.contents import Contents, has_column
from harlab.datasets.named_files import shipped_advice
from harlab.datasets.naming import File
from harlab.datasets.pattern import Pattern
from harlab.datasets.shared_labels import names_column, names_files
from harlab.errors import HarlabError, listing
from harlab.io import archives
from harlab.io.annotations.labels import LABEL_COLUMNS
from harlab.io.description import Description
from harlab.io.devices import GENERIC
from harlab.io.formats import LABEL_FILES
from harlab.io.tables import table
from harlab.io.tables.sensors import SUBJECTS

log = logging.getLogger(__name__)

MOST_STREAMS = 40
"""Of one recording, where no labels or `dataset.yaml` vouch for them."""

_TOKEN = re.compile(r"(\d{4}-\d\d-\d\d(?:[t.:\d-]*\d)?|[^\W_]+)", re.IGNORECASE)
_TAKE = re.compile(r"(?i)([-_ ]+[(\[]?(?:trial|take|rep|run|set)?[-_ ]?)\d+([)\]]?)$")
_PERSON = r"p|pp|u|sub|subj|subject|user|participant|person|worker|vol|volunteer|patient"
_ACTIVITY = re.compile(
    r"(walk|run|jog|sit|stand|lie|lying|lay|jump|squat|bench|dead|lift|rest|idle|stair|upstair"
    r"|downstair|cycl|fall|climb|carr|hammer|saw|sand|drill|screw|weld|paint|pack|push|pull|wave"
    r"|drink|eat|sleep|typ|writ)(s|e|t?ing|[npg]ing|ying|lift)?\d*"
)
_SENSOR = re.compile(
    r"(left|right|[lr]|upper|lower|fore)?(left|right|[lr]|upper|lower|wrist|ankle|chest|hip|waist"
    r"|arm|leg|hand|foot|head|back|neck|thigh|shank|shin|knee|elbow|shoulder|pelvis|sternum|trunk"
    r"|torso|pocket|phone|watch|imu|sensor|device|acc\w*|gyr\w*|mag\w*|emg|ecg|eda|ppg|hr|baro\w*"
    r"|quat\w*|gravity|orientation|pressure|skeleton|cam|camera|front|side|top|rgb|depth|mic"
    r"|labels?|annotations)\d*"
)


class NeedsLayout(HarlabError):
    def __init__(self, message: str, layout: str) -> None:
        super().__init__(message)
        self.layout = layout


def refuse_if_flat(path: Path, listed: Sequence[Contents], description: Description) -> None:
    """`listed` are the folders under `path` that would each be one recording."""
    undescribed = [
        contents
        for contents in listed
        if not any(file.name in description.streams for file in contents.streams)
    ]
    crowded = [contents for contents in undescribed if _is_crowded(contents, len(listed) == 1)]
    if 2 * len(crowded) <= len(listed):
        alike = _lookalikes(listed[0]) if len(listed) == len(undescribed) == 1 else []
        if alike and not any(re.search(r"(part|chunk)\W?_?\d|\d{3}", name) for name in alike):
            log.warning(
                "%s look alike, and are read as sensors that one person wore at once. "
                "If each is a recording, say so in %s: `layout: '{subject}'`, or `{label}`. If "
                "this is right, write `layout: '{stream}'`.",
                *(listing(alike, 4), path / "dataset.yaml"),
            )
        return
    files = [file for contents in listed for file in contents.streams]
    paths = sorted({archives.on_disk(file.path).relative_to(path) for file in files})
    labels = [
        archives.on_disk(file.path).relative_to(path)
        for contents in listed
        for file in contents.labels
    ]
    # Label tables that are named as the streams are, such as `p1_labels` beside `p1_hip`.
    paired = labels if _columns([file.stem for file in paths + labels])[1] else []
    paired = [file for file in paired if archives.stem_of(file) not in LABEL_FILES]
    layout = suggested_layout(paths + paired, has_own_streams=any(map(_is_named_by_device, files)))
    example = max(paths, key=lambda path: len(str(path)))
    names = Pattern(layout).match(example.parts)
    meaning = ", ".join(f"{field} {name}" for field, name in names.fields.items()) if names else ""
    line = yaml.safe_dump({"layout": layout}, allow_unicode=True, width=1000).strip()
    as_streams = "{recording}/{stream}" if len(example.parts) > 1 else "{stream}"
    raise NeedsLayout(
        f"The {len(paths)} files in {path} look like many recordings, and not like the streams of "
        f"one. Say what their names mean in {path / 'dataset.yaml'}: `{line}`"
        + f" reads {example.as_posix()} as {meaning}" * bool(meaning)
        + f". If they are streams after all, write `layout: '{as_streams}'`."
        + shipped_advice([file.path for file in files]),
        layout,
    )


def _is_crowded(contents: Contents, is_alone: bool) -> bool:
    if len(contents.labels) == 1:
        labels, tables = contents.labels[0].path, _without_sensor_names(contents.streams)
        if len(tables) > 1 and names_files(labels, [file.path for file in tables]):
            return True
        if not names_column(labels, SUBJECTS):  # it vouches for one recording
            return False
    name = contents.folder.name.casefold()
    is_activity = not is_alone and name.isalpha() and _ACTIVITY.fullmatch(name)  # not `run2`
    if is_activity and _lookalikes(contents):  # as in walking/anna.csv
        return True
    return _holds_many_recordings(contents.streams, is_alone)


def _without_sensor_names(files: Sequence[File]) -> list[File]:
    return [
        file
        for file in files
        if file.role == "table"
        and not any(map(_SENSOR.fullmatch, _TOKEN.findall(archives.stem_of(file.path))))
    ]


def _lookalikes(contents: Contents) -> list[str]:
    """The names of unlabelled tables with the same columns, if the folder has nothing else."""
    files = contents.streams
    if contents.labels or len(files) < 2 or len(_without_sensor_names(files)) < len(files):
        return []
    if any(file.device is not GENERIC for file in files):
        by_activity = all(_ACTIVITY.fullmatch(archives.stem_of(file.path)) for file in files)
        return [file.path.name for file in files] if by_activity else []
    headers = {max(map(tuple, table.headers_in(file.head)), key=len, default=()) for file in files}
    return [file.path.name for file in files] if len(headers) == 1 else []


def _is_named_by_device(file: File) -> bool:
    stem = archives.stem_of(file.path)
    match = re.fullmatch(file.device.stream, stem)
    return bool(match and match[1] and match[1] != stem)


def _holds_many_recordings(files: Sequence[File], is_alone: bool) -> bool:
    stems = sorted({archives.stem_of(archives.on_disk(file.path)) for file in files})
    if len(stems) < 2:
        return False
    columns = _columns(stems)[0]
    roles = [_role(columns, index) for index in range(1, len(columns), 2)]
    varying = [role for role in roles if role != "fixed"]
    if "subject" in roles or ("label" in roles and (len(varying) > 1 or not is_alone)):
        return True
    # Whereas `saw` and `drill` may be sensors on tools. A device's exports only bring a warning.
    are_doings = all(_ACTIVITY.fullmatch(stem) and stem.endswith("ing") for stem in stems)
    if are_doings and all(file.device is GENERIC for file in files):
        return True
    if (
        len(stems) > 2
        and {"word", "label"} & {*roles}
        and all(has_column(f, LABEL_COLUMNS) for f in files)
    ):
        return True
    # Numbered or dated files without other words may be the chunks of one stream.
    is_crowd = "word" in roles and len(stems) > MOST_STREAMS
    # As in `anna_sweep_1`, where no part names a sensor.
    is_grid = (
        (len(varying) > 2 or len(stems) >= 12) and roles.count("word") > 1 and "stream" not in roles
    )
    return is_crowd or is_grid


def _columns(names: Sequence[str]) -> tuple[list[set[str]], bool]:
    """Separators and words in turn, as far as all names are built alike; and if that is the end."""
    rows = [_TOKEN.split(name) for name in names]
    columns = [set(column) for column in zip(*rows, strict=False)]
    alike = takewhile(lambda pair: pair[0] % 2 or len(pair[1]) == 1, enumerate(columns))
    kept = [column for _, column in alike]
    return kept, all(len(row) == len(kept) for row in rows)


def _role(columns: Sequence[set[str]], index: int) -> str:
    words = {word.casefold() for word in columns[index]}
    before = "".join(columns[index - 2]).casefold() if index > 2 else ""

    def share(pattern: str | re.Pattern[str]) -> float:
        return sum(bool(re.fullmatch(pattern, word)) for word in words) / len(words)

    if len(words) == 1:
        return "fixed"
    if share(rf"({_PERSON})\d+") == 1 or (share(r"\d+") == 1 and re.fullmatch(_PERSON, before)):
        return "subject"
    if share(_ACTIVITY) >= 0.5:
        return "label"
    if share(_SENSOR) >= 0.5:
        return "stream"
    if share(r"[\d.:t-]+|(trial|take|rep|run|set|session|day|rec|part|chunk)\d+") == 1:
        return "number"
    return "word"


def suggested_layout(paths: Sequence[Path], has_own_streams: bool) -> str:
    """Words that say nothing for themselves are taken for the person first, and then the label."""
    endings = {archives.suffix_of(path) for path in paths}
    names = [(path.parent / path.name.removesuffix(".gz")).with_suffix("") for path in paths]
    stems, take = [name.as_posix() for name in names], ""
    columns, is_whole = _columns(stems)
    # Behind labels of one word and of several, as in `sit_1` and `stairs_up_1`.
    takes = {(match := _TAKE.search(stem)) and "{number}".join(match.groups()) for stem in stems}
    if not is_whole and not has_own_streams and len(takes) == 1 and (take := takes.pop() or ""):
        columns, is_whole = _columns([_TAKE.sub("", stem) for stem in stems])
    roles = {index: _role(columns, index) for index in range(1, len(columns), 2)}
    for field in ("subject", "label"):
        words = [index for index, role in roles.items() if role == "word"]
        if words and field not in roles.values():
            roles[words[0]] = field
    last_field = max((i for i, role in roles.items() if role in ("subject", "label")), default=0)
    parts, used = [], {"stream"} if has_own_streams else set()
    for index, column in enumerate(columns):
        role = roles.get(index, "fixed")
        if has_own_streams and index > last_field + 1:
            is_whole = False
            break
        if role in ("subject", "label", "stream") and role not in used:
            used.add(role)
            parts.append(f"{{{role}}}")
        else:
            parts.append(min(column) if role == "fixed" and not min(column).isdigit() else "*")
    layout = "".join(parts)
    missing_folders = len(paths[0].parts) - 1 - layout.count("/")
    # A last field takes the rest of the name, so that `walking_upstairs` stays whole.
    ends_in_field = layout.endswith("}") and not missing_folders
    layout += "" if is_whole or ends_in_field else "*" + "/*" * missing_folders
    return re.sub(r"\*+", "*", layout) + take + (endings.pop() if len(endings) == 1 else ".*")
