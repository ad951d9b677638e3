"""What the page's sections are for, and what each score and measure means."""

from harlab.movement import rula
from harlab.movement.scoring import SCORE_BANDS

_CLOSE, _OFF, _ = SCORE_BANDS.values()
_SCORE = (
    "How like the reference workers' good spans the movement is, from 0 to 100. They get about "
    f"80 themselves. From {_CLOSE} it is close, from {_OFF} a little off, and below that far off."
)
_SPAN = "One stretch of an activity, from its start to its end."
RULA_SCALE = "The strain of a posture by Rapid Upper Limb Assessment, from 1 to 7. " + " ".join(
    f"{' or '.join(map(str, sorted(set(levels))))}: {rula.MEANINGS[band]}."
    for band, levels in rula.BANDS.items()
)
_ADVICE = {
    "score": f"The mean over the worker's spans. {_SCORE}",
    "against the reference": "Up to three ways in which the worker differs most from the "
    "reference, in the spans that are not close. They describe the movement, and do not add up to "
    "the score.",
    "span": _SPAN,
}
_BRISKNESS = "The mean acceleration of the hands, or else of all sensors, in m/s² without gravity."
_SMOOTHNESS = (
    "Of single strokes (SPARC). Nearer to zero is smoother: one clean reach has about -1.4, and "
    "hesitation lowers it."
)
_JERK = "How abruptly a stroke changes speed (log dimensionless jerk). Nearer to zero is gentler."

COMPARED = {
    "score": ("score", _SCORE),
    "duration": ("seconds a span", "How long a span takes. " + _SPAN),
    "acceleration": ("briskness", _BRISKNESS),
    "sparc": ("smoothness", _SMOOTHNESS),
    "jerk": ("jerk", _JERK),
    "rula": ("mean RULA", "The mean over a span. " + RULA_SCALE),
}
"""By the measure's name in `comparisons.csv`, its title and meaning."""

HINTS = {
    "What to work on": "Each worker's lowest scores. Press an activity to watch it beside the "
    "reference.",
    "Time lost": "The step that loses the most time against the reference comes first. Press it "
    "to watch the slowest worker.",
    "Worst postures": "Each worker's three worst. Press a moment to watch it. RULA is a screening "
    "aid: it points to postures to look at, and is no diagnosis.",
    "All scores": "Every worker and activity, lowest score first.",
    "Repetitions": "Movements that repeat within one span, such as the turns of a screwdriver. "
    "Press an activity to watch them counted.",
    "Time": "Each worker's share of the recorded time.",
    "Activities": "Means over each worker's spans.",
    "Briskness by body part": "The mean acceleration of each body part. Further right, it speeds "
    "up and slows down more sharply.",
    "Range of joint angles": "How far each joint moves within a span, without its most extreme "
    "tenth of the time.",
    "Variability of joint angles": "How far each joint is from its mean angle within a span. A "
    "joint that is held still has nearly 0°.",
    "Comparisons": "Differences within the same activities. The line holds the true difference "
    "with 95% confidence, and a pale dot may be chance. An interval over spans holds for these "
    "recordings only.",
    "Time in each RULA band": "How much of the time each worker spends at each level of strain.",
    "Joint angles": "In degrees. All but the ankle's are zero when standing with the arms hanging.",
    "Unusual movements": "Peaks far beyond the worker's own in that activity, and beyond every "
    "reference. Press a moment to watch it.",
}
_TERMS = {
    **_ADVICE,
    "time lost": "Summed over every span of the workers who are slower than the reference.",
    "lost by others": "The part of that time which the other workers lose.",
    "each time": "How much longer that worker takes each time than the reference, on average.",
    "spans": f"How often the worker did it. A span is {_SPAN[0].lower()}{_SPAN[1:]}",
    "RULA, 1 to 7": RULA_SCALE,
    "highest part scores": "The body parts that RULA scores highest; 1 is a neutral position. The "
    "upper arm, neck and trunk go up to 6, the wrist to 4, the lower arm to 3 and the legs to 2.",
    "counted spans": "The spans in which a movement repeats. The others get no count.",
    "repetitions": "How many those spans hold in all.",
    "a minute": "The tempo: repetitions a minute, without breaks.",
    "tempo spread": "How much the time of a repetition varies within a span. 5% is very even.",
    "slowing": "How much longer a span's last repetition takes than its first, by the trend. It "
    "may show tiring; a minus means speeding up. It needs five repetitions.",
    "active": "Any labelled work.",
    "idle": "Waiting and rest.",
    "tool care": "Sharpening, changing or maintaining a tool.",
    "unlabelled": "Recorded, but without a label.",
    "unknown": "Work that the model did not recognise.",
    "not worn": "The sensors were off the body.",
    "cycles": "How often the sequence of steps began.",
    "cycle time": "From the start of one cycle to that of the next: the mean ± its standard "
    "deviation.",
    "steps": "Within the whole cycles, against the usual order of the other reference workers.",
    "takes": "The time of a span: the mean ± its standard deviation.",
    "comes every": "From the start of one span to that of the next of the same activity.",
    **dict(COMPARED.values()),
    "median": "The angle is above this for half of the time.",
    "range": "It holds 90% of the time in which the joint was seen.",
    "seen": "The share of the time in which the joint was seen.",
}
_TERMS_OF_SECTION = {
    "Activities": {
        "against the reference": "The mean time of a span, less that of the good reference spans."
    }
}


def meanings_of(heading: str, header: list[object]) -> dict[str, str]:
    """The meaning of each column of a table that needs one."""
    terms = _TERMS | _TERMS_OF_SECTION.get(heading, {})
    columns = [*map(str, header), *["span"] * ("score" in header)]
    return {column: terms[column] for column in columns if column in terms}
