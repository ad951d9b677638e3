"""Between structured annotations, sentences and classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from harlab.apps.labelling.assistant import Model, Task, ask
from harlab.apps.labelling.meteor import meteor, stem, words
from harlab.metrics.windows import Counts
from harlab.recording import label_key

OTHER = "other"
MOST_PASSES = 10

_DESCRIBE = Task(
    "Write one sentence in the present continuous that says what the person is doing, using every "
    "part of the annotation.\n\n"
    "Annotation: action: cut; object: board; tool: saw\n"
    "Sentence: The person is cutting the board with a saw.\n\n"
    "Annotation: action: sit down\nSentence: The person is sitting down.\n\n"
    "Annotation: action: lift; object: box\nSentence: The person is lifting the box.",
    "Sentence",
)
_EXTRACT = Task(
    "List the verbs that name what the person does, in their base form, separated by commas.\n\n"
    "Sentence: She kneels and then opens the lid.\nVerbs: kneel, open\n\n"
    "Sentence: washing the cup\nVerbs: wash",
    "Verbs",
)
_NOT_ACTIVITIES = {
    "be",
    "is",
    "are",
    "was",
    "am",
    "do",
    "have",
    "has",
    "the",
    "a",
    "none",
    "person",
}


def annotation_of(values: Mapping[str, str]) -> str | None:
    parts = {
        "action": values.get("verb") or values.get("label"),
        "object": values.get("object") or values.get("noun"),
        "tool": values.get("tool"),
        "remarks": values.get("remarks"),
    }
    filled = (f"{name}: {re.sub('[-_]', ' ', own)}" for name, own in parts.items() if own)
    return "; ".join(filled) if parts["action"] else None


def describe(model: Model, annotations: Iterable[str]) -> dict[str, str]:
    """A sentence for each annotation, or an empty string where the model gives none."""
    questions = {own: f"Annotation: {own}" for own in annotations}
    answers, found = ask(model, _DESCRIBE, questions.values()), {}
    for own, question in questions.items():
        text = " ".join(answers[question].strip('"').split())
        found[own] = text and text[0].upper() + text[1:] + "." * (text[-1] not in ".!?")
    return found


def classify(model: Model, sentences: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """Each sentence's class, or an empty string where it names none."""
    spoken = {label_key(re.sub("[-_]", " ", name)): name for name in classes}
    choices = tuple(dict.fromkeys([*spoken, OTHER]))
    task = Task(
        f"Which activity does the sentence describe? Choose from: {', '.join(choices)}.",
        "Activity",
        choices,
    )
    questions = {own: f"Sentence: {own}" for own in sentences}
    answers = ask(model, task, questions.values())
    return {own: spoken.get(answers[question], "") for own, question in questions.items()}


def _activities(answer: str) -> list[str]:
    phrases = (words(part) for part in re.split(r"[,;\n]| and ", answer))
    return [" ".join(own) for own in phrases if 0 < len(own) <= 3 and own[0] not in _NOT_ACTIVITIES]


def discover(model: Model, sentences: Sequence[str]) -> tuple[dict[str, int], int | None]:
    """Classes with their numbers of sentences, and the passes taken; None if it never settled.

    Each pass asks again about the phrases that the last one found, until none is new. A phrase
    gives way to the activities in it, and spellings of one stem are one class.
    """
    meanings: dict[str, list[str]] = {}
    waiting, passes = set(sentences), 0
    while waiting and passes < MOST_PASSES:
        answers = ask(model, _EXTRACT, (f"Sentence: {own}" for own in waiting))
        meanings |= {own: _activities(answers[f"Sentence: {own}"]) for own in waiting}
        waiting = {found for own in waiting for found in meanings[own]} - meanings.keys()
        passes += 1

    def key(phrase: str) -> tuple[str, ...]:
        return tuple(map(stem, phrase.split()))

    def settled(phrase: str, path: frozenset[str]) -> list[str]:
        # Only what is in the phrase can replace it: a model's free association is no class.
        inside = [own for own in meanings.get(phrase, []) if set(key(own)) <= set(key(phrase))]
        further = [own for own in inside if own not in path]
        return [last for own in further for last in settled(own, path | {own})] or [phrase]

    counts: Counter[tuple[str, ...]] = Counter()
    names: dict[tuple[str, ...], str] = {}
    for sentence, count in Counter(sentences).items():
        found = {last for own in meanings[sentence] for last in settled(own, frozenset([own]))}
        counts.update(dict.fromkeys(map(key, sorted(found)), count))
        for name in found:
            names[key(name)] = min(
                names.get(key(name), name), name, key=lambda own: (len(own), own)
            )
    return {names[own]: count for own, count in counts.most_common()}, None if waiting else passes


def class_round_trip(model: Model, rows: Sequence[Mapping[str, str]]) -> float:
    """Macro F1 of annotation to sentence to class."""
    labels = [label_key(row.get("verb") or row["label"]) for row in rows]
    classes, annotations = sorted(set(labels)), [str(annotation_of(row)) for row in rows]
    sentences = describe(model, annotations)
    found = classify(model, sentences.values(), classes)
    returned = [found[sentences[own]] for own in annotations]
    true, predicted = (np.array(own)[:, None] == np.array(classes) for own in (labels, returned))
    return Counts.of(true, predicted).macro()["macro_f1"]


def sentence_round_trip(model: Model, sentences: Sequence[str], classes: Sequence[str]) -> float:
    """Mean METEOR of sentence to class to sentence. A sentence without a class scores zero."""
    found = classify(model, sentences, classes)
    annotations = {own: annotation_of({"label": name}) or "" for own, name in found.items()}
    again = describe(model, filter(None, annotations.values()))
    return float(np.mean([meteor(own, again.get(annotations[own], "")) for own in sentences]))
