"""The reference workers' spans and cycles: what is saved, and what grows with more references."""

import json
import zipfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harlab.apps.skill.measures import OVERALL
from harlab.apps.skill.proficiency import LEAST_SPANS
from harlab.errors import HarlabError
from harlab.files import replacing
from harlab.io import archives
from harlab.recording import label_key

FILE_NAME = "references.npz"
FORMAT = 1
MOST_SPANS = 2000
"""Of one activity. Past that, they are thinned evenly."""
SPAN = ["subject", "recording", "start", "end", "label"]
_WORDS = {
    **dict.fromkeys(("good", "correct", "yes", "true", "pass", "ok", "best"), 1.0),
    **dict.fromkeys(("poor", "bad", "incorrect", "wrong", "no", "false", "fail"), 0.0),
}


def rating_of(text: str | None, place: object) -> float:
    """Higher is better. NaN for a span without one."""
    if not text or label_key(text) in _WORDS:
        return _WORDS.get(label_key(text or ""), np.nan)
    if not np.isfinite(number := pd.to_numeric(text.replace(",", "."), errors="coerce")):
        raise HarlabError(
            f"{place}: the rating {text[:40]!r} is neither a number, `good` nor `poor`."
        )
    return float(number)


@dataclass
class References:
    """The three tables have the same rows. `spans` has `SPAN`, `rating` and `OVERALL`."""

    spans: pd.DataFrame
    figures: pd.DataFrame
    features: pd.DataFrame
    steps: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)
    """By `subject/recording`, its work steps with their times."""
    clips: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By activity, a typical good span for the report to play."""

    def with_earlier(self, earlier: "References") -> "References":
        """A recording that is among both counts as it is now."""
        now = set(zip(self.spans.subject, self.spans.recording, strict=True))
        kept = [
            own not in now
            for own in zip(earlier.spans.subject, earlier.spans.recording, strict=True)
        ]
        tables = (
            pd.concat([getattr(earlier, name).loc[kept], getattr(self, name)], ignore_index=True)
            for name in ("spans", "figures", "features")
        )
        spans, figures, features = tables
        return References(
            spans, figures, features, earlier.steps | self.steps, earlier.clips | self.clips
        )

    def rated(self, label: str, without: Collection[str], best_only: bool) -> pd.Series:
        """By row, True for the activity's best-rated spans and False for its poor ones.

        Those are the top and bottom quarter of its scale. The ratings of `without` are not read.
        """
        others = self.spans[~self.spans.subject.isin(without)]
        keys = others.label.map({own: label_key(own) for own in others.label.unique()})
        ratings = others.rating[keys == label_key(label)]
        if ratings.isna().all():
            good = pd.Series(True, ratings.index)
        else:
            low, high = others.rating.min(), ratings.max()
            only_poor = high < (low + others.rating.max()) / 2 or low == high == _WORDS["poor"]
            best, poor = ratings >= high - (high - low) / 4, ratings <= low + (high - low) / 4
            poor &= ~best & (not best_only)
            good = best[best | (poor & (poor.sum() >= LEAST_SPANS))].iloc[
                : 0 if only_poor else None
            ]
        return good.iloc[:: len(good) // MOST_SPANS + 1]

    def save(self, path: Path) -> None:
        facts = {
            "format": FORMAT,
            "spans": self.spans.astype(object).where(self.spans.notna(), None).to_dict("list"),
            "figures": list(self.figures),
            "features": list(self.features),
            "steps": self.steps,
            "clips": self.clips,
        }
        with replacing(path) as scratch:
            np.savez(
                scratch,
                facts=np.frombuffer(json.dumps(facts).encode(), np.uint8),
                figures=self.figures.to_numpy(np.float64),
                features=self.features.to_numpy(np.float32),
            )

    @classmethod
    def load(cls, path: Path) -> "References":
        """Arrays and JSON only: nothing in the file is run."""
        try:
            with archives.unpacking(path), zipfile.ZipFile(path) as archive:
                if sum(own.file_size for own in archive.infolist()) > path.stat().st_size:
                    raise ValueError("it is compressed, which harlab's never are")
            with archives.unpacking(path), np.load(path, allow_pickle=False) as arrays:
                facts = json.loads(arrays["facts"].tobytes())
                if facts["format"] != FORMAT:
                    raise HarlabError(f"{path} has format {facts['format']}. Upgrade harlab.")
                spans = pd.DataFrame(facts["spans"])[[*SPAN, "rating", *OVERALL]].astype(
                    dict.fromkeys(["rating", *OVERALL], float)
                )
                figures, features = (
                    pd.DataFrame(arrays[name], spans.index, facts[name])
                    for name in ("figures", "features")
                )
            steps = {
                key: [(str(n), float(a), float(b)) for n, a, b in own]
                for key, own in facts["steps"].items()
            }
            return cls(spans, figures, features, steps, dict(facts["clips"]))
        except (ValueError, LookupError, TypeError, AttributeError, MemoryError) as error:
            raise HarlabError(
                f"{path} is damaged, or holds no references: {error}."[:300]
            ) from None


def features_table(rows: Sequence[tuple[tuple[str, ...], np.ndarray]]) -> pd.DataFrame:
    """Rows with their own names, under the union of those."""
    names = {name: None for own in dict.fromkeys(names for names, _ in rows) for name in own}
    index, places = pd.Index(list(names), dtype=object), dict[int, np.ndarray]()
    table = np.full((len(rows), len(index)), np.nan, np.float32)
    for row, (own, values) in zip(table, rows, strict=True):
        if id(own) not in places:
            places[id(own)] = index.get_indexer(list(own))
        row[places[id(own)]] = values
    return pd.DataFrame(table, columns=index)
