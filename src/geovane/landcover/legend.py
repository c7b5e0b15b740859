"""What the values of a file of labels mean."""

from collections.abc import Mapping, Sequence

from geovane._core.errors import check_choice, check_whole
from geovane.landcover import corine
from geovane.mapping.legend import Legend, own_legend

MOST_CLASSES = 250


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
