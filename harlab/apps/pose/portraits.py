"""One picture that shows which number each person has."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from harlab.datasets.footage import Footage
from harlab.io.media import Player
from harlab.vision.people import People

MOST_PEOPLE = 30
_MOMENTS = (0.1, 0.5, 0.9)
"""Shares of a person's time in view. Three moments show whether two people were mixed up."""
_WIDTH, _HEIGHT, _MARGIN = 220, 300, 150


def sheet(everybody: People, paths: Sequence[Path]) -> Image.Image:
    footage, numbers = Footage(paths, "video"), everybody.numbers[:MOST_PEOPLE]
    page = Image.new("RGB", (_MARGIN + len(_MOMENTS) * _WIDTH, len(numbers) * _HEIGHT), "white")
    for line, number in enumerate(numbers):
        place = (12, (line + 0.5) * _HEIGHT)
        ImageDraw.Draw(page).text(place, f"person {number}", "black", anchor="lm", font_size=26)
        rows = everybody.rows_of(number)
        for column, share in enumerate(_MOMENTS):
            portrait = _portrait(everybody, footage, rows[int(share * len(rows))])
            page.paste(portrait, (_MARGIN + column * _WIDTH, line * _HEIGHT + 3))
    return page


def _portrait(everybody: People, footage: Footage, row: int) -> Image.Image:
    time = float(everybody.times[row])
    picture = Player(footage.pictures, everybody.source).picture_at(time)
    image = Image.fromarray(picture.upright(*everybody.size))
    box = everybody.boxes(np.array([row]))[0] * np.tile(everybody.size, 2)
    height = max(8, box[3] - box[1])
    ImageDraw.Draw(image).rectangle(box.tolist(), outline="yellow", width=1 + int(height / 120))
    around = image.crop(tuple(box + 0.12 * height * np.array([-1, -1, 1, 1])))
    return ImageOps.pad(around, (_WIDTH - 6, _HEIGHT - 6), color="white")
