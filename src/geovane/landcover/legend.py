"""What the values of a file of labels mean."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from geovane._core.errors import check_choice, check_whole
from geovane.landcover import corine
from geovane.mapping.legend import Legend, own_legend

MOST_CLASSES = 250
_THREE_DIGITS, _TWO_DIGITS, _RASTER = corine.NUMBERINGS
# The numberings that each value of `legend` allows.
_CHOICES = {
    "auto": list(corine.NUMBERINGS),
    "corine": list(corine.NUMBERINGS),
    "corine-raster": [_RASTER],
    "corine-two-digit": [_TWO_DIGITS],
    "own": [],
}
# In two digits. In the rasters' codes it is sport grounds, which don't come without towns.
_URBAN_FABRIC = 11
_LAST_ARTIFICIAL = 11  # In the rasters' codes.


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
    the caller says so, or if the file has `hinted` at it and they don't look like another legend's.

    >>> legend, codes = read_legend([111, 112, 312, 999])
    >>> legend.captions, codes
    (['11 Urban fabric', '31 Forests'], [11, 11, 31, -1])
    """
    check_legend_options(legend, level)
    asked = legend.startswith("corine") or level is not None
    values = set(classes) - corine.NO_CLASS
    fitting = [name for name in _CHOICES[legend] if values and values <= corine.NUMBERINGS[name].keys()]
    shown = ", ".join(map(repr, sorted(values)[:12])) + ", ..." * (len(values) > 12)
    if asked and not fitting:
        raise ValueError(
            f"The labels hold {shown}, not all CORINE's codes: 1 to 44, 11 to 52, or 111 to 523. "
            "Leave out --level and --legend."
        )
    if not (asked or _THREE_DIGITS in fitting or (fitting and hinted and not _of_another_legend(values))):
        return own_legend(classes, colours)

    if len(fitting) > 1 and level == 3:
        fitting = [_RASTER]
    if len(fitting) > 1 and _URBAN_FABRIC not in values:
        first = int(min(values))
        as_raster, as_two = corine.CLASSES[corine.NUMBERINGS[_RASTER][first]][0], corine.CLASSES[first][0]
        raise ValueError(
            f"The labels hold {shown}. Is {first} {as_raster!r}, as in CORINE's rasters, or {as_two!r}, as "
            "in its two-digit codes? Give --legend corine-raster or --legend corine-two-digit."
        )
    numbering, level = corine.NUMBERINGS[fitting[0]], level or 2
    if level == 3 and fitting[0] == _TWO_DIGITS:
        raise ValueError(
            "The labels hold CORINE's two-digit codes, which don't tell level 3. Use level 1 or 2."
        )
    codes = [int(str(numbering[one])[:level]) if one in numbering else -1 for one in classes]  # type: ignore[index]
    present = tuple(sorted(set(codes) - {-1}))
    names, shades = zip(*(corine.CLASSES[code] for code in present), strict=True)
    return Legend(f"CORINE level {level}, from {fitting[0]}", present, names, shades), codes


def check_legend_options(legend: str, level: int | None) -> None:
    check_choice(legend, "legend", _CHOICES)
    if level is not None:
        check_whole(level, "level", 1, 3)
        if legend == "own":
            raise ValueError("Only CORINE's legend has levels. Give --level or --legend own, not both.")


def _of_another_legend(values: Set[Any]) -> bool:
    """Whether codes run as others' do: from 1 up, to 11 as in CLC+ Backbone, or in tens as in WorldCover."""
    counting = len(values) < len(corine.LEVEL_3) and values == set(range(1, len(values) + 1))
    return counting or max(values) <= _LAST_ARTIFICIAL or all(value % 10 == 0 for value in values)
