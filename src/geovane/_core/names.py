"""The names of features that are made from a user's text."""

import re
from collections.abc import Hashable, Iterable

# What LightGBM or XGBoost refuses, what a terminal obeys, and what starts a spreadsheet's formula.
_UNSAFE = re.compile(r'[\[\]<>{}",:\s\x00-\x1f\x7f-\x9f]|^[-+=@]')


def safe_name(name: str) -> str:
    """A name that any model takes, and that no spreadsheet runs.

    >>> safe_name("slot_08:00"), safe_name("=cmd_flat")
    ('slot_08_00', '_cmd_flat')
    """
    return _UNSAFE.sub("_", name)


def spaced_names(made: Iterable[str]) -> list[str]:
    """The names made safe, but with their spaces.

    LightGBM reads a space as "_". Of names that are then the same, all but the least changed are numbered.

    >>> spaced_names(["bus stop:a", "fast food", "fast_food"])
    ['bus stop_a', 'fast food_2', 'fast_food']
    """
    names = list(made)
    safe = list(map(safe_name, names))
    order = sorted(range(len(names)), key=lambda at: names[at] != safe[at])
    for at, free in zip(order, distinct_names((), (safe[at] for at in order)), strict=True):
        kept = _UNSAFE.sub(lambda sign: " " if sign[0] == " " else "_", names[at])
        names[at] = kept + free[len(kept) :]
    return names


def distinct_names(own: Iterable[Hashable], made: Iterable[str]) -> list[str]:
    """The user's own names as they are, then the made ones: safe, and numbered where one repeats."""
    names = dict.fromkeys(map(str, own))
    for name in map(safe_name, made):
        free, copies = name, 1
        while free in names:
            copies += 1
            free = f"{name}_{copies}"
        names[free] = None
    return list(names)
