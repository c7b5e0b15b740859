"""Distances as users write them."""

import math
import re
from numbers import Real
from typing import Any

from geovane._core.errors import as_list

_METRES_PER = {"": 1.0, "cm": 0.01, "m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}
_DISTANCE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(cm|m|km|ft|mi|)\s*")


def metres(value: Any, name: str, *, planar: bool = False, zero_ok: bool = False) -> float:
    """The parameter `name` in metres or, for a planar drawing, in its own units.

    >>> metres("2km", "radius"), metres(500, "radius")
    (2000.0, 500.0)
    """
    if isinstance(value, str) and (match := _DISTANCE.fullmatch(value.lower())):
        if planar and match[2]:
            raise ValueError(f"{name}={value!r} has a unit, but planar input has none. Give a bare number.")
        distance = float(match[1]) * _METRES_PER[match[2]]
    elif isinstance(value, Real) and not isinstance(value, bool):
        distance = float(value)
    else:
        raise ValueError(
            f"{name}={value!r} is not a distance. Give metres, or text such as '500 m' or '2km'."
        )
    if not math.isfinite(distance) or distance < 0 or (distance == 0 and not zero_ok):
        raise ValueError(
            f"{name} must be a finite distance {'from' if zero_ok else 'above'} 0, not {value!r}."
        )
    return distance


def several_metres(value: Any, name: str, *, planar: bool = False) -> list[float]:
    """A parameter that holds one distance or several different ones."""
    distances = [metres(one, name, planar=planar) for one in as_list(value)]
    if not distances or len(set(distances)) < len(distances):
        raise ValueError(f"{name} must hold one or more distances, each once, not {value!r}.")
    return distances


def label(distance: float, *, planar: bool = False) -> str:
    """A distance as part of a column's name.

    >>> label(1500.0)
    '1500m'
    """
    return f"{distance:.12g}{'' if planar else 'm'}"


def round_length(limit: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten within `limit`."""
    power = 10.0 ** math.floor(math.log10(limit))
    # The logarithm rounds up just below a power of ten, so 1 must always qualify.
    return max(step * power for step in (1, 2, 5) if step == 1 or step * power <= limit)
