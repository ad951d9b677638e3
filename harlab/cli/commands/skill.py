"""Compare workers with the best, and screen their postures."""

from typing import Any

from harlab.cli.options import DATA, DATASET, LABEL_COLUMN, OUT, OVERWRITE, STREAMS, TRUST, Option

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
    Option("--cycle-step LABEL", "marks a cycle (default: the most regular)"),
    Option("--idle LABEL...", "default: idle, wait and the like"),
    Option("--tool-care LABEL...", "default: steeling, sharpening and the like"),
    Option("--load KG", "for RULA (default: 0)", type=float),
    Option("--wrist-twist", "for RULA (default: mid-range)", choices=["mid-range", "end-of-range"]),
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
