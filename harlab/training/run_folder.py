"""Where a run's files go. An earlier run stays until its replacement is whole."""

import json
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from harlab.datasets import DataPaths
from harlab.errors import HarlabError
from harlab.files import as_csv, begins_with, is_scratch, write_text
from harlab.io.description import FILE_NAME
from harlab.recording import Dataset
from harlab.report.page import HTML_PREFIX
from harlab.settings import read_yaml

SIMULATED = "This data is simulated. Its scores say nothing about real workers."
HOME = Path("checkpoints")
FILES = ("metrics.json", "model.ckpt", "last.ckpt", "config.yaml", "timeline.csv", "report.html")
"""`metrics.json` is written last, so it marks a finished run."""
STAGING = ".unfinished"
"""The folder inside a run folder where new files wait until all of them are written."""
TIMELINE_PREFIX = b"subject,recording,start,end,"
_LOCK = ".harlab.lock"


def safe_name(name: str) -> str:
    return re.sub(r"[\W_]+", "-", name).strip("-")[:100]


def paths_of(data: DataPaths | Dataset) -> list[Path]:
    if isinstance(data, Dataset):
        return []
    return [Path(data)] if isinstance(data, str | PathLike) else list(map(Path, data))


def destination_of(folder: Path) -> Path:
    """The run folder, given that folder or its staging folder."""
    return folder.parent if folder.name == STAGING else folder


def contents(folder: Path) -> list[Path]:
    """What `folder` holds, without what a running or killed command keeps there."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return [path for path in paths if path.name not in (_LOCK, STAGING) and not is_scratch(path)]


def check_apart(out: str | Path | None, data: DataPaths | Dataset) -> None:
    """Refuses a file, a data folder, and a subject's or recording's folder."""
    if out is None:
        return
    folder = Path(out).resolve()
    if folder.exists() and not folder.is_dir():
        raise HarlabError(f"{out} is a file; --out takes a folder.")
    for path in map(Path.resolve, paths_of(data)):
        names = {entry.name for entry in contents(folder)}
        is_part = path in folder.parents and names and not names & {*FILES, "runs"}
        is_root = folder in path.parents and FILE_NAME in names
        if folder == path or is_part or is_root:
            raise HarlabError(
                f"--out {out} holds the data, which harlab only reads. Choose a new folder."
            )


def check_free(
    out: str | Path | None,
    data: DataPaths | Dataset,
    overwrite: bool,
    further: Sequence[str] = (),
    task: str | None = None,
) -> None:
    """Refuses early, before any work is done. `writing` checks again when it writes.

    `further` are the files that a run of `task` writes beside the usual ones.
    """
    check_apart(out, data)
    if out is not None and Path(out).exists():
        with locked(Path(out)):
            check_replaceable(Path(out), overwrite, further, task)


def check_replaceable(
    folder: Path, overwrite: bool, further: Sequence[str] = (), task: str | None = None
) -> None:
    """Refuses to replace a user's own file, or a run without `overwrite`."""
    present = [folder / name for name in (*FILES, *further) if (folder / name).exists()]
    for path in present:
        if not _is_harlabs(path, task):
            raise HarlabError(
                f"{path} is not a file of an earlier run, so it is never replaced. Choose another "
                "--out, or move that file."
            )
    if not overwrite and (present or (folder / STAGING / "last.ckpt").exists()):
        raise HarlabError(
            f"{folder} already holds a run. Choose another --out, or pass --overwrite."
        )


def _is_harlabs(path: Path, task: str | None) -> bool:
    with suppress(HarlabError, OSError, ValueError, TypeError, KeyError, zipfile.BadZipFile):
        match path.name:
            case "config.yaml":
                return {"name", "split"} <= set(read_yaml(path)["run"])
            case "metrics.json":
                return {"task", "notes"} <= set(json.loads(path.read_bytes()))
            case "timeline.csv":
                return begins_with(path, TIMELINE_PREFIX)
            case "report.html":
                return begins_with(path, HTML_PREFIX)
            case "model.ckpt" | "last.ckpt":
                with zipfile.ZipFile(path) as archive:
                    pickles = [name for name in archive.namelist() if name.endswith("data.pkl")]
                    return any(b"\x06\x00\x00\x00harlab" in archive.read(name) for name in pickles)
            case _:
                return json.loads(path.with_name("metrics.json").read_bytes())["task"] == task
    return False


def new_folder(name: str) -> Path:
    """A folder in `checkpoints` that no other run has."""
    stem = safe_name(f"{name}-{datetime.now():%Y%m%d-%H%M%S}")
    for number in count(1):
        folder = HOME / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One command at a time writes to a folder. The system frees the lock of a killed one."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise HarlabError(
            f"Another harlab command is writing to {folder}. Choose another --out, or wait for it."
        ) from None
    try:
        for path in filter(is_scratch, [*folder.glob(".*"), *folder.glob(f"{STAGING}/.*")]):
            path.unlink()
        yield
    finally:
        with suppress(OSError):  # Windows deletes no open file
            (folder / _LOCK).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


@contextmanager
def staged(folder: Path, obsolete: Sequence[str] = ()) -> Iterator[Path]:
    """Yields an empty folder, whose files move into the locked `folder` if the block succeeds."""
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
    except BaseException:
        if not (staging / "last.ckpt").exists():  # or `fit --resume` can go on
            shutil.rmtree(staging, ignore_errors=True)
        raise
    publish(folder, obsolete)


def publish(folder: Path, obsolete: Sequence[str] = ()) -> None:
    """Renames the staged files into place, and deletes those of `obsolete` that have no successor.

    The files that vouch for the others move last.
    """
    staging = folder / STAGING
    files = [path.relative_to(staging) for path in staging.rglob("*") if path.is_file()]
    for file in sorted(files, key=lambda file: file.name in ("metrics.json", FILE_NAME)):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (staging / file).replace(folder / file)
    for name in set(obsolete) - set(map(str, files)):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(staging)


@contextmanager
def writing(
    out: str | Path | None,
    name: str,
    overwrite: bool,
    further: Sequence[str] = (),
    task: str | None = None,
) -> Iterator[tuple[Path, Path]]:
    """Yields the run folder, by default a new one called `name`, and the folder to write into."""
    with locked(folder := new_folder(name) if out is None else Path(out)):
        check_replaceable(folder, overwrite, further, task)
        with staged(folder) as staging:
            yield folder, staging


def is_first_process() -> bool:
    """Under DDP, only the first process writes."""
    from lightning.pytorch.utilities import rank_zero_only  # `review` starts without torch

    return getattr(rank_zero_only, "rank", 0) == 0


@contextmanager
def training_into(out: str | Path | None, name: str, overwrite: bool) -> Iterator[Path]:
    """Yields the run folder itself or, where that holds an earlier run, its staging folder."""
    with locked(folder := new_folder(name) if out is None else Path(out)):
        check_replaceable(folder, overwrite)
        if any((folder / file).exists() for file in (*FILES, STAGING)):
            with staged(folder, FILES) as staging:
                yield staging
        else:
            yield folder


@contextmanager
def resuming(run: str | Path) -> Iterator[Path]:
    """Yields the folder with the stopped run's `last.ckpt`."""
    folder = destination_of(Path(run))
    if not folder.is_dir():
        raise HarlabError(f"{folder}: no such run folder.")
    with locked(folder) if is_first_process() else nullcontext():
        if (folder / STAGING / "metrics.json").exists():  # it was killed as its files moved
            publish(folder)
        if (folder / STAGING / "last.ckpt").exists():
            yield folder / STAGING
            if is_first_process():
                publish(folder, FILES)
        elif (folder / "metrics.json").exists():
            is_encoder = json.loads((folder / "metrics.json").read_bytes())["task"] == "pretrainer"
            command = f"pretrain DATA --model.pretrained {folder}" if is_encoder else "finetune"
            raise HarlabError(f"{folder} is finished. To train it further, use `harlab {command}`.")
        elif not (folder / "last.ckpt").exists():
            raise HarlabError(
                f"{folder} holds no last.ckpt to go on from. Start again with --overwrite."
            )
        else:
            yield folder


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_text(folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))


def write_results(
    folder: Path, timeline: pd.DataFrame, page: str, metrics: Mapping[str, Any]
) -> None:
    write_text(folder / "timeline.csv", as_csv(timeline))
    finish(folder, page, metrics)


def finish(folder: Path, page: str, metrics: Mapping[str, Any]) -> None:
    write_text(folder / "report.html", page)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=2, ensure_ascii=False) + "\n")
