"""`harlab objects`: searches the videos, and writes the table, the masks and the page."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from harlab.apps.objects import masks, page
from harlab.apps.objects.tables import BOX, COLUMNS, VideoTracks, summary
from harlab.data.streams import named_streams
from harlab.datasets import open_dataset
from harlab.datasets.computed import OBJECTS, settings_of
from harlab.errors import HarlabError, listing
from harlab.files import as_csv, begins_with, write_text
from harlab.io.description import StreamDescription
from harlab.nn.backbones import frozen
from harlab.nn.backbones.detection import Segmenter
from harlab.object_search import ObjectSearch
from harlab.recording import Dataset, Recording, Stream
from harlab.training import label_folder, run_folder
from harlab.vision.objects import objects_in

SEGMENTER = "facebook/sam2.1-hiera-tiny"
TABLE, MASKS, PAGE = "tracks.csv", "masks.jsonl", "report.html"


class ObjectsResult(NamedTuple):
    folder: Path
    cells: list[list[Any]]
    notes: list[str]


def find_objects(
    data: str | Path,
    out: str | Path | None = None,
    stream: str | None = None,
    dataset: str | Path | None = None,
    with_masks: bool = False,
    segmenter: str | None = None,
    overwrite: bool = False,
    **search: Any,
) -> ObjectsResult:
    """`search` has keys of `ObjectSearch`, which replace those of `dataset.yaml`."""
    if out is not None:
        label_folder.check_apart(out, data)
        _check_replaceable(Path(out), overwrite)
    opened = open_dataset(data, dataset)
    jobs = [
        (recording, video, _settings(opened, recording, video, search))
        for recording, video in _videos_of(opened, stream)
    ]
    outliner = frozen.load(Segmenter, segmenter or SEGMENTER) if with_masks or segmenter else None
    videos = [
        VideoTracks.of(recording, video, objects_in(video.files, settings))
        for recording, video, settings in jobs
    ]
    totals, shown, title = summary(videos), page.frames_to_show(videos), Path(data).resolve().name
    notes = _notes(videos, totals)
    folder = run_folder.new_folder(f"{title}-objects") if out is None else Path(out)
    with run_folder.locked(folder):
        _check_replaceable(folder, overwrite)
        with run_folder.staged(folder, obsolete=[MASKS]) as staging:
            table = pd.concat([tracks.table[COLUMNS] for tracks in videos], ignore_index=True)
            write_text(staging / TABLE, as_csv(table.round(4)))
            outlines = _write_masks(staging / MASKS, videos, outliner, shown) if outliner else {}
            write_text(staging / PAGE, page.render(title, videos, totals, notes, shown, outlines))
    return ObjectsResult(folder, page.cells_of(totals), notes)


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if not run_folder.contents(folder):
        return
    if not ((folder / TABLE).is_file() and begins_with(folder / TABLE, ",".join(COLUMNS).encode())):
        raise HarlabError(f"{folder} is not empty. Choose a new folder for --out.")
    if not overwrite:
        raise HarlabError(
            f"{folder} already holds tracks. Choose another --out, or pass --overwrite."
        )


def _videos_of(dataset: Dataset, name: str | None) -> list[tuple[Recording, Stream]]:
    wanted = named_streams(dataset, [name]) if name else dataset.streams
    streams = ((r, r.streams[n]) for r in dataset.recordings for n in wanted if n in r.streams)
    if not (videos := [(r, stream) for r, stream in streams if stream.medium == "video"]):
        raise HarlabError(f"There is no video among the streams {listing(wanted)}.")
    return videos


def _settings(
    dataset: Dataset, recording: Recording, video: Stream, options: dict[str, Any]
) -> StreamDescription:
    settings = settings_of(dataset, video.name, OBJECTS, recording)
    values = (settings.objects.plain() if settings.objects else {}) | options
    if "names" not in values:
        raise HarlabError(
            f"Nothing says which objects to find in {video.name}. Pass --names screwdriver box, "
            "or put `objects: [screwdriver, box]` in dataset.yaml."
        )
    return settings.model_copy(update={"objects": ObjectSearch.parse(values, "The options")})


def _notes(videos: Sequence[VideoTracks], totals: pd.DataFrame) -> list[str]:
    notes = []
    if unseen := list(totals.index[totals["tracks"] == 0]):
        notes.append(
            f"Never found: {listing(unseen)}. If that is wrong, try a commoner English name, a "
            "lower --threshold, or a closer view."
        )
    if no_hands := [tracks.name for tracks in videos if not tracks.objects.hands_seen.any()]:
        notes.append(f"No hand was found in {listing(no_hands, 3)}, so distances are empty there.")
    return notes


def _write_masks(
    path: Path, videos: Sequence[VideoTracks], segmenter: Segmenter, shown: page.Shown
) -> page.Masks:
    """A line for each row of the table. Only the masks of the `shown` frames are kept in memory."""
    outlines = {}
    with path.open("w", encoding="utf-8") as file:
        for tracks in videos:
            times, boxes = tracks.table["time"].to_numpy(), tracks.table[BOX].to_numpy()
            in_order = masks.masks_of(tracks.stream, tracks.video, times, boxes, segmenter)
            for row, mask in zip(tracks.table.itertuples(), in_order, strict=True):
                line = {name: getattr(row, name) for name in COLUMNS[:6]}
                line |= {"time": round(row.time, 4), "segmentation": mask}
                print(json.dumps(line, separators=(",", ":")), file=file)
                if row.time in shown[tracks.name]:
                    outlines[tracks.name, row.Index] = mask
    return outlines
