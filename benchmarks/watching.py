"""`harlab labels watch` on UTD-MHAD's `rgb`: the first take of each person and action, 40 clips.

    HARLAB_DATA=DIR python benchmarks/watching.py

A caption is scored by whether its class's sentence is the nearest of the five, under MiniLM.
"""

import shutil
import time
from pathlib import Path

import pandas as pd
from common import DATA, Options, in_scratch, main, named

from harlab.apps.labelling.run import Labeller
from harlab.data.captions import embed, text_encoder

TEST_PEOPLE = ["s2", "s4", "s6", "s8"]


def watched(data: Path, out: Path, **options: object) -> pd.DataFrame:
    started = time.process_time()
    Labeller(data, out).watch("rgb", column="answer", **options)
    paths = sorted(out.glob("*/*/labels.csv"))
    print(f"{(time.process_time() - started) / len(paths):.1f} s of CPU a clip", flush=True)
    tables = [pd.read_csv(path).assign(subject=path.parts[-3]) for path in paths]
    return pd.concat(tables, ignore_index=True).fillna("")


def report(name: str, table: pd.DataFrame, right: pd.Series) -> None:
    tested = right[table.subject.isin(TEST_PEOPLE)]
    print(f"{name}: {right.sum()} of {len(right)}; test people {tested.sum()} of {len(tested)}")
    print(table.answer.value_counts().head(6).to_string(), flush=True)


def sample(folder: Path) -> tuple[Path, pd.DataFrame]:
    for video in (DATA / "utd-mhad").glob("*/*_t1/rgb.mp4"):
        (take := folder / "sample" / video.parts[-3] / video.parts[-2]).mkdir(parents=True)
        shutil.copy(video, take)
        shutil.copy(video.with_name("labels.csv"), take)
    labels = pd.concat(map(pd.read_csv, sorted(folder.glob("sample/*/*/labels.csv"))))
    return folder / "sample", labels.drop_duplicates("label")


def classes(folder: Path, options: Options) -> None:
    data, truth = sample(folder)
    table = watched(data, folder / "out", classes=list(truth.label))
    report("right class (chance: 1 in 5)", table, table.answer == table.label)


def captions(folder: Path, options: Options) -> None:
    data, truth = sample(folder)
    table = watched(data, folder / "out")
    encoder = text_encoder("sentence-transformers/all-MiniLM-L6-v2")
    cosines = embed(encoder, list(table.answer)) @ embed(encoder, list(truth.text)).T
    nearest = truth.label.to_numpy()[cosines.argmax(1)]
    report("nearest sentence is right (chance: 1 in 5)", table, table.label == nearest)


if __name__ == "__main__":
    main(__doc__, named(*map(in_scratch, (classes, captions))))
