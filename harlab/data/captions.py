"""Sentences: their cached embeddings, those that describe classes, and a user's list."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from charset_normalizer import from_bytes

from harlab.data.cache import Entry, Facts, write_rows
from harlab.data.signals import Part
from harlab.data.spec import Weights
from harlab.data.truth import is_excluded, spans_of
from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import SentenceEncoder
from harlab.progress import with_progress
from harlab.recording import NULL, Dataset, label_key
from harlab.settings import read_yaml

NULL_SENTENCE = "Nothing is happening."
_AT_ONCE = 64

Sentences = str | Path | Sequence[str] | Mapping[str, str]
"""A file, sentences, or sentences by the name that a timeline is to show."""


def text_encoder(name: str) -> Weights:
    name = frozen.lasting_name(name)
    encoder = frozen.load(SentenceEncoder, name)
    return Weights(name=name, sha256=encoder.sha256, width=encoder.embed(["a"]).shape[1])


def embed(weights: Weights, texts: Sequence[str], described: Mapping[str, str] = {}) -> np.ndarray:
    """Unit vectors. The name of a class in `described` stands for its description."""
    meanings = {NULL: NULL_SENTENCE} | {label_key(name): own for name, own in described.items()}
    sentences = [meanings.get(label_key(text), text).replace("_", " ") for text in texts]
    distinct = sorted(set(sentences), key=lambda text: (len(text), text))
    if not distinct:
        return np.empty((0, weights.width), np.float32)

    def build(file: BinaryIO) -> Facts:
        encoder = frozen.load(SentenceEncoder, weights.name, weights.sha256)
        for first in with_progress(range(0, len(distinct), _AT_ONCE), "Embedding sentences"):
            write_rows(file, encoder.embed(distinct[first : first + _AT_ONCE]))
        return {}

    rows = Entry(("sentences", weights.sha256, distinct), build).rows(weights.width)
    place = {text: row for row, text in enumerate(distinct)}
    return np.array(rows[[place[text] for text in sentences]])


def describe_classes(
    dataset: Dataset, parts: Sequence[Part], column: str, excluded: Collection[str]
) -> dict[str, str]:
    """What `dataset.yaml` says of a class; else its usual caption in `parts`; else its name."""
    dropped, names = set(map(label_key, excluded)), dict[str, str]()
    captions: dict[str, Counter[str]] = defaultdict(Counter)
    for index, start, end in parts:
        for span in spans_of(dataset.recordings[index]):
            label, inside = span.values.get("label"), span.start < end and span.end > start
            if label and inside and not is_excluded(span, column, dropped):
                names.setdefault(label_key(label), label)
                captions[label_key(label)].update(filter(None, [span.values.get(column)]))
    found = {
        key: (names[key], max(own, key=own.__getitem__, default=names[key]))
        for key, own in captions.items()
    }
    found |= {label_key(name): (name, own) for name, own in dataset.descriptions.items()}
    if found and dataset.unlabelled_is_null:
        found.setdefault(NULL, (NULL, NULL_SENTENCE))
    return dict(found[key] for key in sorted(found))


def read_sentences(given: Sentences) -> dict[str, str]:
    """By name. A text file has one a line; YAML has `name: sentence`, also under `classes`."""
    source = given if isinstance(given, str | Path) else "--sentences"
    if isinstance(given, str | Path):
        if Path(given).suffix.casefold() in (".yaml", ".yml"):
            values = read_yaml(Path(given))
            given = values["classes"] if isinstance(values.get("classes"), dict) else values
        else:
            text = from_bytes(Path(given).read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
            given = str(text.best() or "").splitlines()
    named = given if isinstance(given, Mapping) else {line: line for line in given if line.strip()}
    for name, sentence in named.items():
        if not isinstance(sentence, str) or not sentence.strip():
            raise HarlabError(f"{source}: {name!r} needs a sentence.")
    if len(set(map(label_key, named.values()))) < 2:
        raise HarlabError(f"{source}: give at least two different sentences to choose between.")
    return {" ".join(name.split()): " ".join(own.split()) for name, own in named.items()}
