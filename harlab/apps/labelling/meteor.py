"""METEOR (Banerjee and Lavie, 2005), with exact and stemmed matches and no synonyms."""

import re
from functools import lru_cache
from itertools import pairwise

from snowballstemmer import stemmer

ALPHA, BETA, GAMMA = 0.9, 3.0, 0.5


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    return stemmer("porter").stemWord(word)


def meteor(reference: str, candidate: str) -> float:
    expected, produced = words(reference), words(candidate)
    matched: dict[int, int] = {}
    for form in (str, stem):
        for place, word in enumerate(produced):
            free = set(range(len(expected))) - set(matched.values())
            same = [index for index in free if form(expected[index]) == form(word)]
            if same and place not in matched:
                # Going on from the last match keeps the chunks few.
                after = matched.get(place - 1, -1) + 1
                matched[place] = min(same, key=lambda index: (index - after) % len(expected))
    if not matched:
        return 0.0
    precision, recall = len(matched) / len(produced), len(matched) / len(expected)
    mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
    pairs = pairwise(sorted(matched.items()))
    chunks = 1 + sum(later != (place + 1, index + 1) for (place, index), later in pairs)
    return mean * (1 - GAMMA * (chunks / len(matched)) ** BETA)
