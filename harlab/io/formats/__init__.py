"""Every kind of file that harlab knows. The first format that recognises a file has it."""

import re

from harlab.io import mocap
from harlab.io.annotations import tools
from harlab.io.annotations.labels import is_label_header
from harlab.io.formats import binary, empatica, keypoints, sensor_logger
from harlab.io.formats.base import UNREAD, Format, Preview, Role, Sources, skipped
from harlab.io.formats.footage import SOUND, VIDEO
from harlab.io.formats.tables import DEVICE_TABLE, TABLE, has_column, has_time_column
from harlab.io.tables import table

__all__ = [
    "FORMATS",
    "LABELS",
    "LABEL_FILES",
    "TABLE",
    "UNREAD",
    "Format",
    "Preview",
    "Role",
    "has_column",
    "has_time_column",
    "recognise",
]

LABEL_FILES = ("labels", "label", "annotations")
_NOTES = re.compile(r"notes?|readme|todo|.*metadata|licen[sc]e")
_TO_CSV = "export it as CSV with a time column"
# Files that usually hold signals or labels, with the way to make them readable.
_OTHER_DATA = {
    **dict.fromkeys((".npy", ".npz"), f"{_TO_CSV}, or use WindowDataModule.from_arrays"),
    **dict.fromkeys((".mat", ".h5", ".hdf5", ".pkl", ".pickle", ".feather", ".avro"), _TO_CSV),
    **dict.fromkeys((".edf", ".bdf", ".xdf", ".fit", ".bag", ".db3", ".mcap", ".bin"), _TO_CSV),
    **dict.fromkeys((".data", ".sto", ".mot", ".jsonl", ".db", ".sqlite"), _TO_CSV),
    **dict.fromkeys((".xls", ".ods", ".xlsm"), "save it as .xlsx"),
    **dict.fromkeys((".c3d", ".fbx", ".mvn"), "export it as TRC, BVH or MVNX"),
    **dict.fromkeys((".mts", ".wmv", ".mpg", ".3gp", ".caf", ".aac"), "convert it with ffmpeg"),
    **dict.fromkeys((".7z", ".rar", ".tar", ".tgz", ".xz", ".bz2", ".zip"), "unpack it"),
    ".agd": "it holds counts, so use the raw .gt3x file",
    ".json": "it is no export of Label Studio or VIA",
}


def _has_label_header(file: Preview) -> bool:
    mentions_start = re.search("start|begin|onset|from", table.above_rows(file.head), re.IGNORECASE)
    return bool(mentions_start) and any(map(is_label_header, table.headers_in(file.head)))


# By its name alone, as predicting never opens labels.
LABELS = Format("labels", "labels", tools.SUFFIXES, lambda file: file.stem in LABEL_FILES)
FORMATS = (
    sensor_logger.SOUND,
    VIDEO,
    SOUND,
    *binary.FORMATS,
    skipped(
        tools.SUFFIXES,
        "a timeline; call it labels.csv to train on it",
        lambda file: file.stem == "timeline",
    ),
    LABELS,
    Format(
        "motion capture",
        "capture",
        (*mocap.SUFFIXES, ".xlsx"),
        lambda file: mocap.is_capture(file.path),
        lambda files, name: Sources(*mocap.sources(files[0].path, name)),
    ),
    *empatica.FORMATS,
    sensor_logger.TABLE,
    DEVICE_TABLE,
    Format("a label tool", "labels", tools.SUFFIXES, lambda f: tools.detect_tool(f.path, f.head)),
    skipped(
        tools.SUFFIXES,
        "notes",
        lambda file: _NOTES.fullmatch(file.stem) and not has_time_column(file),
    ),
    Format("a label table", "labels", table.SUFFIXES, _has_label_header),
    keypoints.FORMAT,
    TABLE,
)


def recognise(file: Preview) -> Format | str:
    """The file's format, or the reason to leave it out."""
    for candidate in FORMATS:
        if file.suffix in candidate.suffixes and candidate.recognises(file):
            return candidate.skips(file) or candidate
    kind = f"{file.suffix} files" if file.suffix else "files without an ending"
    if file.suffix in _OTHER_DATA:
        return (
            f"{UNREAD}harlab has no reader for this {file.suffix} file; {_OTHER_DATA[file.suffix]}"
        )
    return f"harlab does not read {kind}"
