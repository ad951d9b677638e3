"""Between structured annotations, sentences and classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from harlab.apps.labelling.assistant import Model, Prompt, ask
from harlab.apps.labelling.meteor import meteor, stem, words
from harlab.metrics.windows import Counts
from harlab.recording import label_key

OTHER = "other"
MAX_PASSES = 10

_DESCRIBE = Prompt(
    "Write one sentence in the present continuous that says what the person is doing, using every "
    "part of the annotation.\n\n"
    "Annotation: action: cut; object: board; tool: saw\n"
    "Sentence: The person is cutting the board with a saw.\n\n"
    "Annotation: action: sit down\nSentence: The person is sitting down.\n\n"
    "Annotation: action: lift; object: box\nSentence: The person is lifting the box.",
    "Sentence",
)
_EXTRACT = Prompt(
    "List the verbs that name what the person does, in their base form, separated by commas.\n\n"
    "Sentence: She kneels and then opens the lid.\nVerbs: kneel, open\n\n"
    "Sentence: washing the cup\nVerbs: wash",
    "Verbs",
)
_NOT_ACTIVITIES = set(words("be is are was am do have has the a none person"))


def annotation_of(values: Mapping[str, str]) -> str | None:
    parts = {
        "action": values.get("verb") or values.get("label"),
        "object": values.get("object") or values.get("noun"),
        "tool": values.get("tool"),
        "remarks": values.get("remarks"),
    }
    filled = (f"{name}: {re.sub('[-_]', ' ', part)}" for name, part in parts.items() if part)
    return "; ".join(filled) if parts["action"] else None


def _ask_about(model: Model, prompt: Prompt, heading: str, texts: Iterable[str]) -> dict[str, str]:
    questions = {text: f"{heading}: {text}" for text in texts}
    answers = ask(model, prompt, questions.values())
    return {text: answers[question] for text, question in questions.items()}


def describe(model: Model, annotations: Iterable[str]) -> dict[str, str]:
    """A sentence for each annotation, or an empty string where the model gives none."""
    answers = _ask_about(model, _DESCRIBE, "Annotation", annotations)
    return {annotation: as_sentence(answer) for annotation, answer in answers.items()}


def as_sentence(answer: str) -> str:
    text = " ".join(answer.strip('"').split())
    if text and text[-1] not in ".!?":
        text += "."
    return text[:1].upper() + text[1:]


def spoken(name: str) -> str:
    """A class as a model is asked about it: `Swipe_left` is `swipe left`."""
    return label_key(re.sub("[-_]", " ", name))


def classify(model: Model, sentences: Iterable[str], classes: Sequence[str]) -> dict[str, str]:
    """Each sentence's class, or an empty string where it names none."""
    names = {spoken(name): name for name in classes}
    choices = tuple(dict.fromkeys([*names, OTHER]))
    prompt = Prompt(
        f"Which activity does the sentence describe? Choose from: {', '.join(choices)}.",
        "Activity",
        choices,
    )
    answers = _ask_about(model, prompt, "Sentence", sentences)
    return {sentence: names.get(answer, "") for sentence, answer in answers.items()}


def _activities(answer: str) -> list[str]:
    phrases = (words(part) for part in re.split(r"[,;\n]| and ", answer))
    return [
        " ".join(phrase)
        for phrase in phrases
        if 0 < len(phrase) <= 3 and phrase[0] not in _NOT_ACTIVITIES
    ]


def discover(model: Model, sentences: Sequence[str]) -> tuple[dict[str, int], int | None]:
    """Classes with their numbers of sentences, and the passes taken; None if it never settled.

    Each pass asks again about the phrases from the last one, until none is new. A phrase
    gives way to the activities in it, and spellings of one stem are one class.
    """
    extracted: dict[str, list[str]] = {}
    waiting, passes = set(sentences), 0
    while waiting and passes < MAX_PASSES:
        answers = _ask_about(model, _EXTRACT, "Sentence", waiting)
        extracted |= {text: _activities(answer) for text, answer in answers.items()}
        waiting = {phrase for text in waiting for phrase in extracted[text]} - extracted.keys()
        passes += 1

    def stems(phrase: str) -> tuple[str, ...]:
        return tuple(map(stem, phrase.split()))

    def leaves(phrase: str, path: frozenset[str] = frozenset()) -> list[str]:
        # Only what is in the phrase can replace it: a model's free association is no class.
        path |= {phrase}
        parts = [part for part in extracted.get(phrase, []) if part not in path]
        inside = [part for part in parts if set(stems(part)) <= set(stems(phrase))]
        return [leaf for part in inside for leaf in leaves(part, path)] or [phrase]

    counts: Counter[tuple[str, ...]] = Counter()
    spellings = defaultdict(set)
    for sentence, count in Counter(sentences).items():
        activities = {leaf for phrase in extracted[sentence] for leaf in leaves(phrase)}
        counts.update(dict.fromkeys(map(stems, sorted(activities)), count))
        for name in activities:
            spellings[stems(name)].add(name)
    classes = {min(sorted(spellings[key]), key=len): count for key, count in counts.most_common()}
    return classes, None if waiting else passes


def class_round_trip(model: Model, rows: Sequence[Mapping[str, str]]) -> float:
    """Macro F1 of annotation to sentence to class."""
    labels = [label_key(row.get("verb") or row["label"]) for row in rows]
    classes, annotations = sorted(set(labels)), [str(annotation_of(row)) for row in rows]
    sentences = describe(model, annotations)
    class_of = classify(model, sentences.values(), classes)
    returned = [class_of[sentences[annotation]] for annotation in annotations]
    true, predicted = (
        np.array(names)[:, None] == np.array(classes) for names in (labels, returned)
    )
    return Counts.of(true, predicted).macro()["macro_f1"]


def sentence_round_trip(model: Model, sentences: Sequence[str], classes: Sequence[str]) -> float:
    """Mean METEOR of sentence to class to sentence. A sentence without a class scores zero."""
    class_of = classify(model, sentences, classes)
    annotations = {text: annotation_of({"label": name}) or "" for text, name in class_of.items()}
    again = describe(model, filter(None, annotations.values()))
    return float(np.mean([meteor(text, again.get(annotations[text], "")) for text in sentences]))
