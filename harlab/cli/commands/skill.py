"""Compare workers with the best, and screen their postures."""

from typing import Any

from harlab.cli.options import (
    CYCLE_STEP,
    DATA,
    DATASET,
    IDLE,
    LABEL_COLUMN,
    LOAD,
    OUT,
    OVERWRITE,
    STREAMS,
    TRUST,
    WRIST_TWIST,
    Option,
)

OPTIONS = [
    DATA.but(help="a data folder, one subject or recording of it, or a video"),
    STREAMS,
    LABEL_COLUMN,
    DATASET,
    OUT,
    OVERWRITE,
    TRUST,
] + [
    Option("--reference SUBJECT...", "the best workers (default: for each, all the others)"),
    Option(
        "--model MODEL",
        "a checkpoint that finds the activities, or a skill run whose references are used; "
        "may be given twice",
        action="append",
    ),
    Option("--best-only", "do not learn from poor ratings"),
    CYCLE_STEP,
    IDLE,
    Option("--tool-care LABEL...", "default: steeling, sharpening and the like"),
    LOAD,
    WRIST_TWIST,
]


def run(**options: Any) -> None:
    from harlab.apps.skill.run import assess_skill
    from harlab.cli import display

    skill = assess_skill(**options)
    has_work = "Activities" in skill.tables
    wanted = (
        ["What to work on", "Time lost", "Time", "Cycles"]
        if has_work
        else ["Worst postures", "Joint angles"]
    )
    headings = [name for name in wanted if name in skill.tables]
    tables = [skill.tables[name] for name in headings]
    display.report(tables, skill.metrics["notes"], skill.folder, most_rows=20)
