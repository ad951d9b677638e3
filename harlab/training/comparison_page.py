"""The page of a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

from harlab.metrics.meanings import label_meanings, score_meanings
from harlab.recording import NULL
from harlab.report import learning, page
from harlab.training import paired

COSTS = {"parameters": "parameters", "macs": "MACs", "runs": "runs"}
"""The headings of the columns that follow the scores."""
_RUNS, _ATTENTION = "Every fold and seed", "Attention of the last layer, in the first run of each"
_HINTS = {
    _RUNS: "Each dot is one training. A fold is the group of people that it was tested on, and a "
    "seed is its random start."
}


def render(
    title: str,
    facts: Mapping[str, str],
    notes: Sequence[str],
    tables: Mapping[str, Sequence[Sequence[str]]],
    scores: Mapping[str, str],
    runs: Sequence[Mapping[str, Any]],
    attention: Mapping[str, Any],
) -> str:
    """`scores` are the headings of the table "Scores", by key. The first is drawn for each run."""
    parts = {**tables, _RUNS: learning.runs(runs, *next(iter(scores.items())))}
    if attention:
        parts[_ATTENTION] = learning.attention(attention)
    costs = {key: heading for key, heading in COSTS.items() if heading in tables["Scores"][0]}
    lines = score_meanings({**scores, **costs})
    if any(key.endswith("_no_null") for key in scores):
        lines |= label_meanings(NULL)
    meanings = {"Scores": lines, "Paired differences": paired.MEANINGS}
    return page.sections(title, facts, notes, parts, _HINTS, meanings=meanings)
