"""The names and texts that give away a place, or the person who made a file."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

REMOVED = "removed"

_PLACE_WORD = re.compile(
    r"latt?itud(?!inal)|longt?itud(?!inal)|standort|"
    r"gps|gnss|nmea|geohash|geopoint|geolocat|\bgeo\b|wgs ?84|"
    r"\blat ?(lon|long|lng)\b|\blocations?\b|\blocation(?!s)\w|easting|northing|\butm\b|\becef\b|"
    r"\bmgrs\b|\bb?ssid\b|\bip\b|post(al)? ?code|zip ?code|(street|home|site) address|"
    r"global ?position|breitengrad|l(ä|ae)ngengrad|geogr|[bl](reedte|engte)graad|koordinaten|"
    r"широта|долгота|纬度|经度|緯度|経度|經度|위도|경도"
)
_ABBREVIATION = re.compile(
    r"\b(lat|lon|lng)(deg|dd)?\b|^((start|end|pos|position|deg) )?long( (deg|dd))?$"
)
_ADDRESS = re.compile(
    r"((postal|work|gps|geo) )?(address|adresse|anschrift|street|city|town|coordinates|coords)"
    r"( (name|line))?( \d)?|wi ?fi( (name|network))?"
)
"""Whole names only: `temporal_coordinates` and `wifi_csi_1` are no places."""
_LATERAL = re.compile(
    r"\b(acc|accel|acceleration|gyr|gyro|emg|vastus|gastroc\w*|knee|ankle|elbow|trunk|neck|"
    r"flex\w*|bend\w*|force|left|right|[lr]|[xyz])\b"
)
"""Beside these words, `lat` is lateral and `lon` is longitudinal."""
ON_THE_BODY = re.compile(
    r"((left|right|[lr]|upper|lower|front|rear|mid|non|dominant|trousers?|pants|shirt|jacket|\d|"
    r"wrist|ankle|hip|waist|chest|torso|trunk|sternum|back|lumbar|sacrum|pelvis|spine|neck|head|"
    r"forehead|ear|shoulder|arm|forearm|elbow|hand|finger|thigh|knee|shank|shin|calf|leg|foot|"
    r"heel|toe|shoe|belt|pocket|bag|backpack|helmet|glove|tool) ?)+"
)
_PART_OF_A_FIX = re.compile(
    r"((horizontal|vertical|bearing|speed|position) )?"
    r"(alt|altitude|elevation|ele|height|speed|velocity|course|bearing|direction|heading|distance|"
    r"accuracy|satellites|[hvp]dop|höhe|geschwindigkeit|richtung)( accuracy| above .*)?"
)
"""Beside coordinates, these trace the same route."""
_TIME_WORD = re.compile(r"time|\b(date|utc|epoch|seconds|stamp)\b")
_AUTHOR = re.compile(
    r"\b(author|annotator|observer|coder|rater|reviewer|creator|investigator|e ?mail|"
    r"(created|updated|completed|modified|recorded|exported|annotated) "
    r"(by(?! acti graph)|username)|"
    r"(first|last|full|given|family|worker|operator|participant|subject|patient|person|employee)"
    r" ?name|surname|(vor|nach)name|dob|date of birth|birth ?(date|day)|geburtsdatum)s?\b"
)
_PERSON_OR_SITE = re.compile(
    r"name|initials|worker|operator|employee|patient|supervisor|experimenter|contact|mail|"
    r"(tele)?phone number|telephone|(site|place|plant|factory|company|employer)( name)?"
)
"""As a column, one of these may hold a label or an id. As the key of a single fact, it names."""
_PERSON_IN_A_TITLE = re.compile(r"\b(user ?name|user|operator|owner|computer|host ?name)\b")

_FOLDER = r"""(?:(?!\.[a-z]\w{1,3}[,;.)]? )[^\\/"<>|\t\n])*[\\/]+"""
"""It may have spaces, but a file's suffix before one ends the path."""
_PATH = re.compile(
    r"(?<![\w/\\.:)\]^])(?:"
    r"""https?://+(?:[^\s/"<>|]*/+){1,40}|"""
    r"(?!http)"
    rf"(?:[a-z][a-z0-9]{{1,8}}://+|[a-z]:[\\/]|\\\\(?=\w)|~/|\.\.[\\/]|/(?=(?:home|users)/))"
    rf"(?:{_FOLDER}){{1,40}}"
    rf"""|/(?=\w)(?:{_FOLDER}){{1,40}}(?=[^\\/"\t\n]{{1,255}}\.[a-z]\w{{1,4}}\b))""",
    re.IGNORECASE,
)
_HOME = re.compile(r"""(?:[a-z]:)?[\\/]+(?:home|users)[\\/]+[^\\/"\t\n]+(?="|$)""", re.IGNORECASE)
_MAP_LINK = re.compile(
    r"""(?:https?://|\bwww\.|\b(?=maps\.\w+\.))[^\s"]{0,80}?(?:\b|street)maps?\b[^\s"]*""",
    re.IGNORECASE,
)
_LINK_WITH_QUERY = re.compile(r"""(https?://[^\s"?#]*)[?#][^\s"]*""", re.IGNORECASE)
_URL_QUERY = re.compile(r"""(?<=\.\w{3})\?\w[\w-]*=[^\s"]*""")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.IGNORECASE)
_EMBEDDED_FILE = re.compile(r"data:\w+/[\w.+-]+;base64,[\w+/=]*|[A-Za-z0-9+/]{256,}=*")
_COORDINATES = re.compile(
    r"""\b(?:lat|latitude|lon|lng|longitude)\b[\s"':=]{1,6}[-+]?\d+[.,]\d+|"""
    r"""\d+ ?° ?\d[\d.,]* ?['\u2032][\d.," \u2033]{0,12}[NSEW]\b|"""
    r"\d+[.,]\d{3,} ?° ?[NSEW]\b|"
    r"\d+[.,]\d{2,} ?°? ?[NS][,;/ ]+\d+[.,]\d{2,} ?°? ?[EWO]\b|"
    r"\b[NS] ?\d+[.,]\d{3,}[°,;/ ]+[EWO] ?\d+[.,]\d{3,}|"
    r"[-+]\d\d\.\d{3,}[-+]\d{3}\.\d{3,}|\$G[PNL][A-Z]{3}\b.*|\b(?:geo:|POINT ?\()[-+\d., ]+",
    re.IGNORECASE,
)
_NUMBER_PAIR = re.compile(
    r"(?<![-+\d.\[])(?![-+]?0[.,]\d+[,;/ ]+[-+]?0[.,])"
    r"[-+]?\d\d?(?:\.\d{4,}(?:[,;/ ]|%2[Cc])(?: |%20)?[-+]?\d{1,3}\.|"
    r",\d{4,}(?:[;/ ] ?|, )[-+]?\d{1,3},)\d{4,}"
)
"""Not in square brackets, where VIA has a segment's start and end, nor both below 1, as in a
quaternion."""


def _words(name: str) -> str:
    """`locationLatitude(WGS84)` gives `location latitude wgs 84`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", parted).casefold()))


def without_unit(name: str) -> str:
    return _words(re.split(r"[(\[]", name, maxsplit=1)[0])


def mentions_place(text: str) -> bool:
    words = _words(text)
    is_abbreviated = _ABBREVIATION.search(words) or _ABBREVIATION.search(without_unit(text))
    return bool(_PLACE_WORD.search(words) or (is_abbreviated and not _LATERAL.search(words)))


def is_of_a_body(words: str) -> bool:
    """A letter alone, as in `lat_y`, does not say so."""
    words = re.sub(r"\b([a-z]|\d+)\b", "", words)
    return bool(_LATERAL.search(words) or any(map(ON_THE_BODY.fullmatch, words.split())))


def is_time(name: str) -> bool:
    return bool(_TIME_WORD.search(_words(name))) or without_unit(name) == "t"


@lru_cache(maxsize=4096)
def is_private(name: str) -> bool:
    """Of a column, key or attribute. The time of a fix, such as `gps_time`, tells no place."""
    is_clock = is_time(name) and not re.search("lat|lon|lng", name.casefold())
    is_place = (mentions_place(name) and not is_clock) or _ADDRESS.fullmatch(without_unit(name))
    return bool(is_place or _AUTHOR.search(_words(name)))


def may_name_a_sensor(name: str) -> bool:
    """Such a column can say where on the body, or on which device, a row was measured."""
    return bool(re.search(r"\b(locations?|standort|address|name)( id)?$", without_unit(name)))


def parts_of_a_fix(names: Sequence[str]) -> set[int]:
    return {i for i, name in enumerate(names) if _PART_OF_A_FIX.fullmatch(without_unit(name))}


def private_among(names: Sequence[str]) -> set[int]:
    """The positions of the columns to remove."""
    private = {column for column, name in enumerate(names) if is_private(name)}
    if any(re.search(r"\b(lat|latitude?|breitengrad)\b", _words(names[i])) for i in private):
        private |= parts_of_a_fix(names)
        private |= {i for i, name in enumerate(names) if "long" in without_unit(name).split()}
    return private


def is_private_fact(key: str) -> bool:
    """Of an attribute in `dataset.yaml`, or of the key in a title line."""
    return is_private(key) or bool(_PERSON_OR_SITE.fullmatch(_words(key)))


def is_private_title(text: str) -> bool:
    words = _words(text)
    has_place = mentions_place(text) or _NUMBER_PAIR.search(text) or _COORDINATES.search(text)
    return bool(has_place or _AUTHOR.search(words) or _PERSON_IN_A_TITLE.search(words))


def scrubbed(text: str) -> str:
    """Paths are cut to the file's name. Coordinates, e-mail addresses and embedded files go."""
    text = _MAP_LINK.sub(REMOVED, _EMBEDDED_FILE.sub(REMOVED, text))
    text = _LINK_WITH_QUERY.sub(r"\1", text)
    text = _URL_QUERY.sub("", _PATH.sub("", _HOME.sub(REMOVED, text)))
    for pattern in (_EMAIL, _COORDINATES, _NUMBER_PAIR):
        text = pattern.sub(REMOVED, text)
    return text


class Untreatable(Exception):
    """The file cannot be made safe. The message is the reason."""
