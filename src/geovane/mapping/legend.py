"""The codes, names and colours of the classes in a map."""

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from geovane._core.catalogue import saved
from geovane._core.errors import check_state

_LARGEST_CODE = 65_534  # A GeoTIFF's colour table ends at 65,535, which stands for "no data".


@saved("legend")
@dataclass(frozen=True)
class Legend:
    """Classes: the code of each in a map, in rising order, with its name and its colour as "#rrggbb"."""

    title: str
    codes: tuple[int, ...]
    names: tuple[str, ...]
    colours: tuple[str, ...]

    def __post_init__(self) -> None:
        check_state(
            len(self.codes) == len(self.names) == len(self.colours)
            and list(self.codes) == sorted(set(self.codes))
            and all(0 <= code <= _LARGEST_CODE for code in self.codes)
            and all(re.fullmatch("#[0-9a-f]{6}", colour) for colour in self.colours),
            "a legend",
        )

    @property
    def captions(self) -> list[str]:
        """Each class's code and name."""
        pairs = zip(map(str, self.codes), self.names, strict=True)
        return [code if name == code else f"{code} {name}" for code, name in pairs]

    @property
    def short_captions(self) -> list[str]:
        """The captions, cut to fit beside a figure."""
        return [caption if len(caption) <= 50 else f"{caption[:49]}…" for caption in self.captions]

    def find(self, name: str) -> int | None:
        """The code of the class with this name or code."""
        for options in (self.names, map(str, self.codes)):
            for code, option in zip(self.codes, options, strict=True):
                if option.casefold() == name.casefold():
                    return code
        return None

    def only(self, codes: Iterable[int]) -> Self:
        kept = sorted(map(self.codes.index, codes))
        columns = self.codes, self.names, self.colours
        return type(self)(self.title, *(tuple(column[at] for at in kept) for column in columns))  # type: ignore[arg-type]


def own_legend(
    classes: Sequence[int | str], colours: Mapping[int, str] | None = None
) -> tuple[Legend, list[int]]:
    """A legend of distinct classes as they come, and the code of each. Text is numbered from 1.

    >>> own_legend(["wood", "field"])[0].captions
    ['1 field', '2 wood']
    """
    ordered = sorted(classes)
    are_codes = all(isinstance(one, int) and 0 <= one <= _LARGEST_CODE for one in classes)
    codes = {one: int(one) if are_codes else number for number, one in enumerate(ordered, 1)}
    given = {code: colours.get(code) for code in codes.values()} if colours and are_codes else {}
    shades = tuple(given.get(code) or _colour(number) for number, code in enumerate(codes.values()))
    legend = Legend("the labels' own classes", tuple(codes.values()), tuple(map(str, ordered)), shades)
    return legend, [codes[one] for one in classes]


def _colour(number: int) -> str:
    # Steps of the golden angle keep any number of hues apart.
    shade = colorsys.hls_to_rgb((0.3 + 0.381966 * number) % 1, (0.42, 0.68, 0.55)[number % 3], 0.62)
    return "#" + bytes(round(255 * part) for part in shade).hex()
