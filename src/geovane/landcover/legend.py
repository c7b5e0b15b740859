"""What the values of a file of labels mean."""

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from geovane._core.catalogue import saved
from geovane._core.errors import check_choice, check_state, check_whole
from geovane.landcover import corine

MOST_CLASSES = 250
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


def read_legend(
    classes: Sequence[int | str],
    legend: str = "auto",
    level: int | None = None,
    *,
    hinted: bool = False,
    colours: Mapping[int, str] | None = None,
) -> tuple[Legend, list[int]]:
    """The legend for a file's distinct values, and the code of each: -1 for one that is no class.

    Three-digit codes give CORINE away. Smaller numbers could be anyone's, and are taken for CORINE's only if
    the caller says so, or if the file has `hinted` at it and they aren't just a count from 0 or 1.

    >>> legend, codes = read_legend([111, 112, 312, 999])
    >>> legend.captions, codes
    (['11 Urban fabric', '31 Forests'], [11, 11, 31, -1])
    """
    check_legend_options(legend, level)
    asked = legend == "corine" or level is not None
    values = set(classes) - corine.NO_CLASS
    fitting = [name for name, known in corine.NUMBERINGS.items() if values and values <= known.keys()]
    if asked and not fitting:
        raise ValueError(
            f"The labels hold {', '.join(map(repr, sorted(values)[:12]))}{', ...' * (len(values) > 12)}, "
            "not all CORINE's codes: 1 to 44, 11 to 52, or 111 to 523. Leave out --level and --legend."
        )
    a_count = len(values) < len(corine.LEVEL_3) and values == set(range(1, len(values) + 1))
    if not (
        asked
        or (legend == "auto" and fitting and (values <= corine.LEVEL_3.keys() or (hinted and not a_count)))
    ):
        return own_legend(classes, colours)

    numbering, level = corine.NUMBERINGS[fitting[0]], level or 2
    if level > len(str(max(numbering.values()))):
        raise ValueError(
            "The labels hold CORINE's two-digit codes, which don't tell level 3. Use level 1 or 2."
        )
    codes = [int(str(numbering[one])[:level]) if one in numbering else -1 for one in classes]  # type: ignore[index]
    present = tuple(sorted(set(codes) - {-1}))
    names, shades = zip(*(corine.CLASSES[code] for code in present), strict=True)
    return Legend(f"CORINE level {level}, from {fitting[0]}", present, names, shades), codes


def check_legend_options(legend: str, level: int | None) -> None:
    check_choice(legend, "legend", ("auto", "corine", "own"))
    if level is not None:
        check_whole(level, "level", 1, 3)
        if legend == "own":
            raise ValueError("Only CORINE's legend has levels. Give --level or --legend own, not both.")


def _colour(number: int) -> str:
    # Steps of the golden angle keep any number of hues apart.
    shade = colorsys.hls_to_rgb((0.3 + 0.381966 * number) % 1, (0.42, 0.68, 0.55)[number % 3], 0.62)
    return "#" + bytes(round(255 * part) for part in shade).hex()
