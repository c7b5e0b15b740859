"""What a column's name says about coordinates: its axis, its place, its hemisphere and its unit."""

import re
import unicodedata
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

# For each kind of name, the words for x and for y. Letter case and accents don't count.
_AXES = {
    "degrees": (
        "lon lng long longitude longitud longitudine longitudo longtitude längengrad laengengrad lengtegraad "
        "lengdegrad længdegrad pituusaste boylam bujur kinhđộ долгота довгота 经度 經度 経度 경도 देशांतर "
        "देशान्तर দ্রাঘিমাংশ ลองจิจูด خطالطول xgcswgs",
        "lat latitude latitud latitudine latitudo lattitude breitengrad breedtegraad breddegrad leveysaste "
        "enlem lintang vĩđộ широта 纬度 緯度 위도 अक्षांश অক্ষাংশ ละติจูด خطالعرض ygcswgs",
    ),
    "projected": (
        "x easting eastings rechtswert ostwert xcoord xcoordinate coordx utmx",
        "y northing northings hochwert nordwert ycoord ycoordinate coordy utmy",
    ),
    # These are also the everyday words for length and width, so they count only beside "geographic".
    "dimensions": (
        "länge laenge lengte długość délka dĺžka hosszúság μήκος طول אורך",
        "breite breedte szerokość šířka šírka szélesség πλάτος عرض רוחב",
    ),
}
_GEOGRAPHIC = re.compile("geo|wgs|gps|grad|zemepis|foldrajz|γεωγρ|جغراف|קו")
_NEGATIVE = ("w west oeste ouest ovest", "s south süd sur sul")
_POSITIVE = ("e east ost este est leste x", "n north nord norte y")
_PARTS = {
    "degrees": "d deg degree degrees grad grado grados graus degrés",
    "minutes": "m min mins minute minutes minuten minuto minutos",
    "seconds": "s sec secs second seconds sek sekunden seg segundos secondes",
    "hemisphere": "h hem hemi hemis hemisphere dir direction ref ns ew",
}
# Beside a place, `lat_error` and `lon_error` are not another.
NOT_PLACES = frozenset(
    "error err accuracy acc uncertainty precision sd std sigma accel acceleration speed velocity "
    "diff delta offset sin cos rad radians".split()
)
# These tell two spellings of one place apart, as in `decimalLatitude` and `verbatimLatitude`.
FORMAT_WORDS = frozenset(
    "decimal dec dd dms deg degrees verbatim wgs 84 geo location position point coord coordinates".split()
)
GEOMETRY_WORDS = frozenset({"geometry", "geom", "wkt", "wkb"})


def _plain(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word))


def _set(text: str) -> frozenset[str]:
    return frozenset(_plain(text).split())


_AXIS_OF = {
    word: (kind, axis) for kind, both in _AXES.items() for axis in (0, 1) for word in _set(both[axis])
}
_PART_OF = {word: part for part, text in _PARTS.items() for word in _set(text)}
_OF_DEGREES = sorted(
    (word for word, (kind, _) in _AXIS_OF.items() if kind == "degrees"), key=len, reverse=True
)
# Such as the US Census's INTPTLAT, or a name in a script that has no spaces.
_JOINED = re.compile(rf"(.*?)({'|'.join(_OF_DEGREES)})(dd|dec|deg|decimal|min|sec|wgs|[^\x00-\u2e7f]*)")


class Coordinate(NamedTuple):
    """A name such as `pickup_lon_w`."""

    kind: str  # "degrees", "projected" or "dimensions"
    axis: int  # 0 for x, 1 for y.
    others: tuple[str, ...]  # Its other words: ("pickup", "w").

    @property
    def place(self) -> tuple[str, ...]:
        """Its other words, but for those that only describe the axis or the format."""
        described = _set(f"{_NEGATIVE[self.axis]} {_POSITIVE[self.axis]}") | FORMAT_WORDS
        return tuple(word for word in self.others if _plain(word) not in described)

    @property
    def part(self) -> str | None:
        """Which part of an angle its last word names, if any."""
        return _PART_OF.get(_plain(self.others[-1])) if self.others else None

    def has_side(self, negative: bool) -> bool:
        return not _set((_NEGATIVE if negative else _POSITIVE)[self.axis]).isdisjoint(
            map(_plain, self.others)
        )


@lru_cache(maxsize=4096)
def words(name: Hashable) -> tuple[str, ...]:
    spaced = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\b[XYxy])(?=[\u2e80-\ud7ff])", " ", str(name)
    ).lower()
    spaced = re.sub(r"(خط|kinh|vĩ)[ _](?=ال|độ)", r"\1", unicodedata.normalize("NFC", spaced))
    # Python doesn't count the vowel signs of Indian scripts and Thai as letters.
    return tuple(re.findall(r"(?:[^\W\d_º]|[\u0300-\u036f\u0900-\u0e7f])+|\d+", spaced))


@lru_cache(maxsize=4096)
def coordinate(name: Hashable) -> Coordinate | None:
    """What a name stands for, if it is that of a coordinate."""
    own = words(name)
    if not any(_AXIS_OF.get(_plain(word), "?")[0] == "degrees" for word in own):
        for at, word in enumerate(own):
            joined = _JOINED.fullmatch(_plain(word))
            if joined and (at == len(own) - 1 or not joined[1] or not word.isascii()):
                own = (*own[:at], *filter(None, joined.groups()), *own[at + 1 :])
                break
    found = [(at, *_AXIS_OF[_plain(word)]) for at, word in enumerate(own) if _plain(word) in _AXIS_OF]
    if not found:
        return None
    # "long" is also an everyday word, so any other name of an axis in degrees goes first.
    at, kind, axis = min(found, key=lambda one: (list(_AXES).index(one[1]), own[one[0]] == "long"))
    others = own[:at] + own[at + 1 :]
    geographic = kind == "dimensions" and any(_GEOGRAPHIC.match(_plain(word)) for word in others)
    return Coordinate("degrees" if geographic else kind, axis, others)


def first_axis(name: Hashable) -> int | None:
    """Which axis comes first in a column of pairs that is named like `lon_lat`, `latlng` or `xy`."""
    found = re.search(r"(lo?ng?|\bx).*(lat|y\b)|(lat|\by).*(lo?ng?|x\b)", " ".join(words(name)))
    return found and int(found[1] is None)
