"""Cached sentence embeddings, descriptions of classes, and reading a user's sentences."""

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
_BATCH_SIZE = 64

Sentences = str | Path | Sequence[str] | Mapping[str, str]
"""A file, a list of sentences, or a mapping from the label in the timeline to its sentence."""


def text_encoder(name: str) -> Weights:
    name = frozen.lasting_name(name)
    encoder = frozen.load(SentenceEncoder, name)
    return Weights(name=name, sha256=encoder.sha256, width=encoder.embed(["a"]).shape[1])


def embed(weights: Weights, texts: Sequence[str], described: Mapping[str, str] = {}) -> np.ndarray:
    """Unit vectors `[text, width]`. A class in `described` is embedded as its description."""
    descriptions = {NULL: NULL_SENTENCE} | {label_key(name): described[name] for name in described}
    sentences = [descriptions.get(label_key(text), text).replace("_", " ") for text in texts]
    distinct = sorted(set(sentences), key=lambda text: (len(text), text))
    if not distinct:
        return np.empty((0, weights.width), np.float32)

    def build(file: BinaryIO) -> Facts:
        encoder = frozen.load(SentenceEncoder, weights.name, weights.sha256)
        for first in with_progress(range(0, len(distinct), _BATCH_SIZE), "Embedding sentences"):
            write_rows(file, encoder.embed(distinct[first : first + _BATCH_SIZE]))
        return {}

    rows = Entry(("sentences", weights.sha256, distinct), build).rows(weights.width)
    row_of = {text: row for row, text in enumerate(distinct)}
    return np.array(rows[[row_of[text] for text in sentences]])


def describe_classes(
    dataset: Dataset, parts: Sequence[Part], column: str, excluded: Collection[str]
) -> dict[str, str]:
    """A class's description in `dataset.yaml`, or its commonest caption in `parts`, or its name."""
    dropped, names = set(map(label_key, excluded)), dict[str, str]()
    captions: dict[str, Counter[str]] = defaultdict(Counter)
    for index, start, end in parts:
        for span in spans_of(dataset.recordings[index]):
            label, inside = span.values.get("label"), span.start < end and span.end > start
            if label and inside and not is_excluded(span, column, dropped):
                names.setdefault(label_key(label), label)
                captions[label_key(label)].update(filter(None, [span.values.get(column)]))
    described = {
        key: (names[key], max(counts, key=counts.__getitem__, default=names[key]))
        for key, counts in captions.items()
    }
    described |= {label_key(name): (name, text) for name, text in dataset.descriptions.items()}
    if described and dataset.unlabelled_is_null:
        described.setdefault(NULL, (NULL, NULL_SENTENCE))
    return dict(described[key] for key in sorted(described))


def read_sentences(sentences: Sentences) -> dict[str, str]:
    """Sentences by name.

    A text file has one a line. YAML has `name: sentence`, at the top or under `classes`.
    """
    source = sentences if isinstance(sentences, str | Path) else "--sentences"
    if isinstance(sentences, str | Path):
        path = Path(sentences)
        if path.suffix.casefold() in (".yaml", ".yml"):
            values = read_yaml(path)
            sentences = values["classes"] if isinstance(values.get("classes"), dict) else values
        else:
            text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
            sentences = str(text.best() or "").splitlines()
    if not isinstance(sentences, Mapping):
        sentences = {line: line for line in sentences if line.strip()}
    for name, sentence in sentences.items():
        if not isinstance(sentence, str) or not sentence.strip():
            raise HarlabError(f"{source}: {name!r} needs a sentence.")
    if len(set(map(label_key, sentences.values()))) < 2:
        raise HarlabError(f"{source}: give at least two different sentences to choose between.")
    return {" ".join(name.split()): " ".join(text.split()) for name, text in sentences.items()}
