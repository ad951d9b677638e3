"""One set of joint names, whatever the suit, camera or file calls them."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

SIDES = ("left", "right")
SPINE = (
    *("pelvis", "lower_back", "l5", "l3", "spine", "t12", "spine1", "spine2", "t8", "chest"),
    *("neck", "head", "head_tip"),
)
ARM = ("collar", "shoulder", "elbow", "wrist", "hand")
LEG = ("hip", "knee", "ankle", "toe")
BLAZEPOSE = (
    "nose",
    *(f"{side}_eye{part}" for side in SIDES for part in ("_inner", "", "_outer")),
    *("left_ear", "right_ear", "mouth_left", "mouth_right"),
    *(
        f"{side}_{joint}"
        for joint in (
            *("shoulder", "elbow", "wrist", "pinky", "index", "thumb"),
            *("hip", "knee", "ankle", "heel", "foot_index"),
        )
        for side in SIDES
    ),
)
"""MediaPipe's 33 landmarks, in the order of their numbers."""

_MIDDLE = {
    **dict.fromkeys(("hips", "hip", "waist", "hipcenter", "midhip", "spinebase"), "pelvis"),
    **dict.fromkeys(("shouldercenter", "spineshoulder"), "neck"),
    **dict.fromkeys(("sternum", "thorax", "spinechest"), "chest"),
    "spinemid": "spine",
}
_MVN_SPINE = {"chest": "l5", "chest2": "l3", "chest3": "t12", "chest4": "t8"}
# Suits name segments. A segment's position is that of the joint it rotates about.
_SEGMENTS = {
    **dict.fromkeys(("upperarm", "arm"), "shoulder"),
    **dict.fromkeys(("forearm", "lowerarm"), "elbow"),
    **dict.fromkeys(("upperleg", "upleg", "thigh"), "hip"),
    **dict.fromkeys(("lowerleg", "leg", "shank", "shin", "calf"), "knee"),
    **{"shoulder": "collar", "clavicle": "collar", "hand": "wrist", "foot": "ankle"},
    "toebase": "toe",
}
_JOINTS = {"clavicle": "collar", "foot": "toe", "footindex": "toe", "bigtoe": "toe"}


@lru_cache(maxsize=1024)
def _side_and_words(name: str) -> tuple[str | None, list[str]]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name.rpartition(":")[2])
    words = re.findall(r"^(?:left|right)|[^\W_]+", spaced.casefold())
    for index in (0, -1) if len(words) > 1 else ():
        if side := next((side for side in SIDES if words[index] in (side, side[0])), None):
            words.pop(index)
            return side, words
    return None, words


def canonical(names: Sequence[str]) -> list[str]:
    """`RightForeArm` and `elbow_r` give `right_elbow`. Other names are only tidied."""
    parsed = [_side_and_words(name) for name in names]
    stems = {"".join(words) for _, words in parsed}
    has_segments = stems & {"forearm", "lowerarm", "upperleg", "upleg"}
    sided = _SEGMENTS if has_segments and not stems & {"elbow", "knee"} else _JOINTS
    middle = _MIDDLE | _MVN_SPINE if "chest4" in stems else _MIDDLE
    tidy, renamed = [], []
    for side, words in parsed:
        stem, spelt = "".join(words), "_".join(words)
        tidy.append(f"{side}_{spelt}" if side else spelt)
        renamed.append(f"{side}_{sided.get(stem, spelt)}" if side else middle.get(stem, spelt))
    return [new if renamed.count(new) == 1 else old for new, old in zip(renamed, tidy, strict=True)]


def is_joint(name: str) -> bool:
    return canonical([name])[0].removeprefix("left_").removeprefix("right_") in (*SPINE, *ARM, *LEG)


def other_side(name: str) -> str:
    return re.sub("left|right", lambda match: SIDES[match[0] == "left"], name)


def bones(joints: Collection[str]) -> list[tuple[str, str]]:
    """Pairs of parent and child, skipping the joints that a skeleton lacks."""
    spine = [name for name in SPINE if name in joints]
    chest = [name for name in spine if not name.startswith("head")][-1:]
    chest = ["t8"] if "t8" in joints else chest
    chains = [spine]
    for side in SIDES:
        for root, limb in ((chest, ARM), (spine[:1], LEG)):
            chains.append(root + [f"{side}_{name}" for name in limb if f"{side}_{name}" in joints])
    return [bone for chain in chains for bone in pairwise(chain)]
