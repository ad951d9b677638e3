"""`VIDEO.objects` on real frames: what is found, the hands, the masks, the cache, and the speed.

    HARLAB_DATA=DIR python benchmarks/objects.py [PART...]

No boxes are labelled in these sets. UTD-MHAD's room shows the same things in every frame, and
BlazePose's landmarks say where the person and the hands are.
"""

import time
from pathlib import Path

import numpy as np
from common import DATA, Options, in_scratch, main, named

from harlab.apps.objects.run import SEGMENTER
from harlab.io import media
from harlab.io.description import StreamDescription
from harlab.nn.backbones import frozen
from harlab.nn.backbones.detection import MAX_PROPOSALS, Detector, Segmenter, scores_of
from harlab.object_search import ObjectSearch
from harlab.vision import people
from harlab.vision.object_tracks import centres_of, detections_in
from harlab.vision.objects import objects_in
from harlab.vision.proposals import Proposals

IN_THE_ROOM = {"person": 1, "whiteboard": 1, "bookshelf": 2, "shoe": 2}
ABSENT = ["screwdriver", "hammer", "drill", "wrench", "bicycle", "dog"]
IN_THE_LAB = [
    "person",
    "box",
    "chair",
    "table",
    "window",
    "swimming cap",
    "skeleton",
    "mat",
    "shoe",
]
WAVES = [DATA / f"utd-mhad/s{person}/a03_t1/rgb.mp4" for person in (2, 4, 6, 8)]
SCENES = sorted(DATA.glob("people-on-video/*/*.mp4"))
SEARCH = ObjectSearch(names=(*IN_THE_ROOM, *ABSENT), hands="detector")


def first_frame(path: Path, longest: int) -> np.ndarray:
    _, picture = next(media.pictures(path, 0))
    return picture.upright(*picture.upright_size(longest))


def presence(folder: Path, options: Options) -> None:
    detector, settings = frozen.load(Detector, SEARCH.detector), StreamDescription(objects=SEARCH)
    for what in ("first search", "from the cache"):
        started = time.process_time()
        clips = [objects_in([path], settings) for path in WAVES]
        frames = sum(len(clip.times) for clip in clips)
        print(f"{what}: {(time.process_time() - started) / frames:.3f} s a frame, {frames} frames")
    megabytes = detector.proposal.itemsize * detector.proposals_a_frame * SEARCH.rate * 3600 / 1e6
    print(f"cache: {megabytes:.0f} MB an hour")
    for number, name in enumerate(SEARCH.names):
        rows = [clip.rows[clip.rows["name"] == number] for clip in clips]
        seen, tracks = (sum(len(set(one[key])) for one in rows) for key in ("frame", "track"))
        things = IN_THE_ROOM.get(name, 0) * len(clips)
        print(f"{name}: {seen} of {frames} frames; {tracks} tracks for {things} things")
    hands("utd-mhad", WAVES, detector, SEARCH.rate)
    hands("people-on-video/one", SCENES[:4], detector, 0.5)


def hands(name: str, paths: list[Path], detector: Detector, rate: float) -> None:
    """How many of the followed person's visible palms have a detected hand within 3%."""
    query, gaps = detector.queries(["hand"]), []
    for path in paths:
        proposals, (times, palms) = (
            Proposals([path], detector, rate),
            people.people_in([path]).hands(1),
        )
        for instant, frame in zip(proposals.times, proposals, strict=True):
            centres = centres_of(detections_in(frame["box"], scores_of(frame, query), 0.1).boxes)
            visible = [p for p in palms[np.abs(times - instant).argmin()] if not np.isnan(p).any()]
            for palm in visible:
                pixels = np.linalg.norm((centres - palm) * proposals.size, axis=1)
                gaps.append(pixels.min(initial=np.inf) / np.hypot(*proposals.size))
    print(f"{name}: the detector has {(np.array(gaps) < 0.03).sum()} of {len(gaps)} hands")


def proposals(folder: Path, options: Options) -> None:
    """What keeping only the likeliest boxes loses."""
    detector, ranks = Detector(SEARCH.detector).freeze(), []
    detector.proposals_a_frame = 576
    queries = detector.queries([*IN_THE_LAB, "hand"])
    for path in SCENES:
        every = detector.proposals(first_frame(path, 2 * detector.side))
        scores = scores_of(every, queries)
        kept = detections_in(every["box"], scores, SEARCH.threshold)
        ranks += [np.flatnonzero(scores.max(1) == score)[0] for score in kept.scores]
    print(f"{(np.array(ranks) < MAX_PROPOSALS).sum()} of {len(ranks)} detections are kept")


def masks(folder: Path, options: Options) -> None:
    """The person's mask should hold their joints, and little else of the box."""
    detector, segmenter = frozen.load(Detector, SEARCH.detector), frozen.load(Segmenter, SEGMENTER)
    inside, filled, seconds = [], [], []
    for path in WAVES:
        image, everybody = first_frame(path, 1024), people.people_in([path])
        frame = detector.proposals(image)
        box = frame["box"][scores_of(frame, detector.queries(["person"])).argmax()]
        started = time.process_time()
        [mask] = segmenter.masks(image, box[None])
        seconds.append(time.process_time() - started)
        joints = everybody.sightings[everybody.rows_of(1)[0]]["pixels"][:, :2] / everybody.size
        columns, rows = (joints.clip(0, 0.999) * mask.shape[::-1]).astype(int).T
        inside += mask[rows, columns].tolist()
        filled.append(mask.mean() / np.prod(box[2:] - box[:2]))
    print(
        f"{sum(inside)} of {len(inside)} landmarks in the mask, which fills {np.mean(filled):.0%}"
    )
    print(f"{np.mean(seconds):.1f} s a frame")


if __name__ == "__main__":
    main(__doc__, named(*map(in_scratch, (presence, proposals, masks))))
