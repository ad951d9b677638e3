"""The reference workers' spans and cycles. They can be saved, and merged with later ones."""

import json
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harlab.errors import HarlabError
from harlab.files import replacing
from harlab.io import archives
from harlab.movement.measures import OVERALL
from harlab.movement.proficiency import MIN_SPANS
from harlab.recording import label_key

FILE_NAME = "references.npz"
FORMAT = 1
MAX_SPANS = 2000
"""Per activity. Beyond this, the references are thinned evenly."""
SPAN_COLUMNS = ["subject", "recording", "start", "end", "label"]
_RATINGS = {
    **dict.fromkeys(("good", "correct", "yes", "true", "pass", "ok", "best"), 1.0),
    **dict.fromkeys(("poor", "bad", "incorrect", "wrong", "no", "false", "fail"), 0.0),
}


def rating_of(text: str | None, source: object) -> float:
    """Higher is better. NaN for a span without one."""
    if not text or label_key(text) in _RATINGS:
        return _RATINGS.get(label_key(text or ""), np.nan)
    if not np.isfinite(number := pd.to_numeric(text.replace(",", "."), errors="coerce")):
        raise HarlabError(
            f"{source}: the rating {text[:40]!r} is neither a number, `good` nor `poor`."
        )
    return float(number)


@dataclass
class References:
    """The three tables have the same rows. `spans` has `SPAN_COLUMNS`, `rating` and `OVERALL`."""

    spans: pd.DataFrame
    measures: pd.DataFrame
    features: pd.DataFrame
    steps: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)
    """By `subject/recording`, its work steps with their times."""
    clips: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By activity, a typical good span for the report to play."""

    def merged_with(self, saved: "References") -> "References":
        """Where both hold a recording, its saved spans are dropped."""
        current = set(zip(self.spans.subject, self.spans.recording, strict=True))
        recordings = zip(saved.spans.subject, saved.spans.recording, strict=True)
        kept = [recording not in current for recording in recordings]
        spans, measures, features = (
            pd.concat([getattr(saved, name).loc[kept], getattr(self, name)], ignore_index=True)
            for name in ("spans", "measures", "features")
        )
        return References(
            spans, measures, features, saved.steps | self.steps, saved.clips | self.clips
        )

    def rated(self, label: str, excluded: Collection[str], best_only: bool) -> pd.Series:
        """The rows to fit an activity on: True for its good spans and False for its poor ones.

        Good and poor are the top and bottom quarter of the rating scale; without ratings, all
        spans are good. The spans and ratings of the `excluded` subjects are not read.
        """
        others = self.spans[~self.spans.subject.isin(excluded)]
        keys = others.label.map({name: label_key(name) for name in others.label.unique()})
        ratings = others.rating[keys == label_key(label)]
        if ratings.isna().all():
            good = pd.Series(True, ratings.index)
        else:
            low, high = others.rating.min(), ratings.max()
            best, poor = ratings >= high - (high - low) / 4, ratings <= low + (high - low) / 4
            if high < (low + others.rating.max()) / 2 or low == high == _RATINGS["poor"]:
                return best.iloc[:0]  # even its best spans are poor
            poor &= ~best
            use_poor = not best_only and poor.sum() >= MIN_SPANS
            good = best[best | poor] if use_poor else best[best]
        return good.iloc[:: len(good) // MAX_SPANS + 1]

    def save(self, path: Path) -> None:
        # In the file, the measures are called figures.
        facts = {
            "format": FORMAT,
            "spans": self.spans.astype(object).where(self.spans.notna(), None).to_dict("list"),
            "figures": list(self.measures),
            "features": list(self.features),
            "steps": self.steps,
            "clips": self.clips,
        }
        with replacing(path) as scratch:
            np.savez(
                scratch,
                facts=np.frombuffer(json.dumps(facts).encode(), np.uint8),
                figures=self.measures.to_numpy(np.float64),
                features=self.features.to_numpy(np.float32),
            )

    @classmethod
    def load(cls, path: Path) -> "References":
        """Arrays and JSON only: nothing in the file is run."""
        try:
            with archives.unpacking(path), zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
                    raise ValueError("it is compressed, which harlab's never are")
            with archives.unpacking(path), np.load(path, allow_pickle=False) as arrays:
                facts = json.loads(arrays["facts"].tobytes())
                if facts["format"] != FORMAT:
                    raise HarlabError(f"{path} has format {facts['format']}. Upgrade harlab.")
                spans = pd.DataFrame(facts["spans"])[[*SPAN_COLUMNS, "rating", *OVERALL]].astype(
                    dict.fromkeys(["rating", *OVERALL], float)
                )
                measures, features = (
                    pd.DataFrame(arrays[name], spans.index, facts[name])
                    for name in ("figures", "features")
                )
            steps = {
                recording: [(str(label), float(start), float(end)) for label, start, end in job]
                for recording, job in facts["steps"].items()
            }
            return cls(spans, measures, features, steps, dict(facts["clips"]))
        except (ValueError, LookupError, TypeError, AttributeError, MemoryError) as error:
            raise HarlabError(
                f"{path} is damaged, or holds no references: {error}."[:300]
            ) from None


def features_table(rows: Sequence[tuple[tuple[str, ...], np.ndarray]]) -> pd.DataFrame:
    """Each row is feature names and values. The table has every name, and NaN for missing ones."""
    layouts = dict.fromkeys(names for names, _ in rows)
    index = pd.Index(list(dict.fromkeys(name for names in layouts for name in names)), dtype=object)
    columns: dict[int, np.ndarray] = {}  # by `id`, since hashing long tuples is slow
    table = np.full((len(rows), len(index)), np.nan, np.float32)
    for row, (names, values) in zip(table, rows, strict=True):
        if id(names) not in columns:
            columns[id(names)] = index.get_indexer(list(names))
        row[columns[id(names)]] = values
    return pd.DataFrame(table, columns=index)
