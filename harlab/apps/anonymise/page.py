"""The page for a person to check. Its frames are decoded from the copy, never from an original."""

from pathlib import Path

from harlab.apps.anonymise.result import Anonymised
from harlab.io import media
from harlab.report.page import sections
from harlab.report.pictures import data_url

MAX_FRAMES = 120
_LONGEST_SIDE = 720


def _picture(video: Path, seconds: float) -> str:
    frames = media.pictures(video, seconds)
    picture = next(picture for time, picture in frames if time >= seconds - 0.002)
    return data_url(picture.upright(*picture.upright_size(_LONGEST_SIDE)))


def check_page(result: Anonymised) -> str:
    # Every video's worst frame comes before any video's second worst.
    doubts = sorted(
        (rank, -doubt, file.name, time, reason)
        for file in result.files
        for rank, (doubt, time, reason) in enumerate(sorted(file.doubts, reverse=True))
    )
    frames = [
        {"name": name, "time": time, "reason": reason, "picture": _picture(result.out / name, time)}
        for _, _, name, time, reason in sorted(doubts[:MAX_FRAMES], key=lambda doubt: doubt[1:])
    ]
    tables: dict[str, list] = {
        "Left out": [["File", "Reason"], *map(list, result.left_out.items())],
        "Video and sound": [
            ["File", "Frames", "With a head covered", "Blanked", "Sound (s)", "Silenced (s)"]
        ]
        + [
            [
                *(file.name, file.frames, file.frames_with_heads, file.blanked_frames),
                *(f"{seconds:.1f}" for seconds in (file.sound_seconds, file.silenced_seconds)),
            ]
            for file in result.files
            if file.frames or file.sound_seconds
        ],
        "Removed from files": [["File", "What"]]
        + [[file.name, "; ".join(file.removed)] for file in result.files if file.removed],
    }
    return sections(
        "Check the anonymised copy",
        result.facts(),
        [*result.notes(), "Do not share this page: it names what was left out."],
        {heading: rows for heading, rows in tables.items() if len(rows) > 1},
        template="anonymise.html",
        frames=frames,
        videos_not_shown=max(0, sum(bool(file.doubts) for file in result.files) - MAX_FRAMES),
    )
