"""Whether a tool touches the work (OpenMarcie, section 13): by rule, then by model."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from harlab.apps.labelling.assistant import Model, Prompt, ask
from harlab.apps.labelling.meteor import stem, words

CONTACT, NO_CONTACT = "contact", "no contact"


def _stems(text: str) -> set[str]:
    return set(map(stem, words(text)))


_TOOLS = _stems(
    "hammer mallet wrench spanner screwdriver key pliers scissors hook pump drill saw knife file "
    "chisel sander sandpaper grinder cutter ratchet clamp iron torch brush tool"
)
_WORK = _stems(
    "tighten loosen screw unscrew fasten turn hit strike tap cut slice chop sand grind pry inflate "
    "solder weld scrape polish crimp hammer drill saw"
)
_HANDLING = _stems("take took pick grab fetch put place carry move drop return get look search")
_IDLE = _stems("walk sit stand read wait drink talk look inspect rest")
_BARE = {"bare hand", "bare hands", "hand", "hands", "bh", "none"}
_NEGATIONS = {"not", "no", "without", "stop", "stops", "stopped", "finished", "about", "t"}
_PROMPT = Prompt(
    "Is the person working on something with a tool? Fetching, holding or putting down a tool does "
    "not count, and neither does work with bare hands. Answer yes or no.",
    "Answer",
    ("yes", "no"),
)


def wording(values: Mapping[str, str]) -> str:
    action = values.get("verb") or values.get("label")
    parts = [action, values.get("object"), values.get("tool") and f"with {values['tool']}"]
    return values.get("text") or " ".join(filter(None, parts))


def by_rule(values: Mapping[str, str]) -> str | None:
    """None where the words do not settle it."""
    text, tool = wording(values), " ".join(words(values.get("tool", "")))
    tokens = words(text)
    bigrams = set(map(" ".join, pairwise(tokens)))
    if tool in _BARE or bigrams & {"bare hand", "bare hands", "by hand"}:
        return NO_CONTACT
    if _NEGATIONS.intersection(tokens):
        return None
    stems = _stems(text)
    has_tool, works = bool(tool or stems & _TOOLS), stems & _WORK
    if stems & _HANDLING:  # "takes the hammer" names a tool, not what is done with it
        return None if works - _TOOLS or {"with", "using"} & set(tokens) else NO_CONTACT
    if has_tool and works:
        return CONTACT
    return NO_CONTACT if stems & _IDLE and not has_tool and not works else None


def by_model(model: Model, rows: Iterable[Mapping[str, str]]) -> list[str]:
    questions = [f"Sentence: {wording(values)}" for values in rows]
    answers = ask(model, _PROMPT, questions)
    return [{"yes": CONTACT, "no": NO_CONTACT}.get(answers[question], "") for question in questions]
