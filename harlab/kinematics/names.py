"""One set of joint names, whatever the suit, camera or file calls them."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

SIDES = ("left", "right")
SPINE = (
    *("pelvis", "lower_back", "l5", "l3", "spine", "t12", "spine1", "spine2", "t8", "chest"),
    *("neck", "head", "head_tip"),
)
ARM = ("collar", "shoulder", "elbow", "wrist", "hand")
LEG = ("hip", "knee", "ankle", "toe")

_MIDDLE = {
    **dict.fromkeys(("hips", "hip", "waist", "hipcenter", "midhip", "spinebase"), "pelvis"),
    **dict.fromkeys(("shouldercenter", "spineshoulder"), "neck"),
    **dict.fromkeys(("sternum", "thorax", "spinechest"), "chest"),
    "spinemid": "spine",
}
_MVN_SPINE = {"chest": "l5", "chest2": "l3", "chest3": "t12", "chest4": "t8"}
# A segment lies at the joint that it turns about.
_SEGMENTS = {
    **dict.fromkeys(("upperarm", "arm"), "shoulder"),
    **dict.fromkeys(("forearm", "lowerarm"), "elbow"),
    **dict.fromkeys(("upperleg", "upleg", "thigh"), "hip"),
    **dict.fromkeys(("lowerleg", "leg", "shank", "shin", "calf"), "knee"),
    **{"shoulder": "collar", "clavicle": "collar", "hand": "wrist", "foot": "ankle"},
    "toebase": "toe",
}
_JOINTS = {"clavicle": "collar", "foot": "toe", "footindex": "toe", "bigtoe": "toe"}


def _parts(name: str) -> tuple[str | None, list[str]]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name.rpartition(":")[2])
    words = re.findall(r"^(?:left|right)|[^\W_]+", spaced.casefold())
    for place in (0, -1) if len(words) > 1 else ():
        if side := next((own for own in SIDES if words[place] in (own, own[0])), None):
            words.pop(place)
            return side, words
    return None, words


def canonical(names: Sequence[str]) -> list[str]:
    """`RightForeArm` and `elbow_r` give `right_elbow`. Other names are only tidied."""
    parts = [_parts(name) for name in names]
    rests = {"".join(words) for _, words in parts}
    by_segment = not rests & {"elbow", "knee"} and rests & {
        "forearm",
        "lowerarm",
        "upperleg",
        "upleg",
    }
    sided, middle = _SEGMENTS if by_segment else _JOINTS, _MIDDLE
    middle = middle | _MVN_SPINE if "chest4" in rests else middle
    tidy = ["_".join([side, *words] if side else words) for side, words in parts]
    known = [
        f"{side}_{sided[key]}"
        if side and key in sided
        else middle.get(key, own)
        if not side
        else own
        for (side, words), own in zip(parts, tidy, strict=True)
        for key in ["".join(words)]
    ]
    return [new if known.count(new) == 1 else old for new, old in zip(known, tidy, strict=True)]


def other_side(name: str) -> str:
    return re.sub("left|right", lambda found: SIDES[found[0] == "left"], name)


def bones(joints: Collection[str]) -> list[tuple[str, str]]:
    """Parent and child, passing over the joints that a skeleton lacks."""
    spine = [name for name in SPINE if name in joints]
    chest = [name for name in spine if not name.startswith("head")][-1:]
    chest = ["t8"] if "t8" in joints else chest
    chains = [spine]
    for side in SIDES:
        for root, limb in ((chest, ARM), (spine[:1], LEG)):
            chains.append(root + [f"{side}_{name}" for name in limb if f"{side}_{name}" in joints])
    return [bone for chain in chains for bone in pairwise(chain)]
