"""Finding classes by the names that they declare, so that nothing else keeps a list of them."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from importlib import import_module
from typing import TypeVar

Class = TypeVar("Class", bound=type)

SAVED: dict[str, tuple[type, int]] = {}


def saved(kind: str, version: int = 1) -> Callable[[Class], Class]:
    """Let files hold this class under the name `kind`, which never changes.

    Raise `version` when its stored attributes change, and write the step in `store/upgrades`.
    """

    def declare(cls: Class) -> Class:
        SAVED[kind] = cls, version
        return cls

    return declare


def public_classes(like: str = "") -> Iterator[type]:
    """Each public class, imported when its turn comes. Names that resemble `like` come first."""
    package, wanted = import_module("geovane"), like.replace("-", "")
    names = [name for name in package.__all__ if name[0].isupper()]
    for name in sorted(names, key=lambda name: -SequenceMatcher(a=wanted, b=name.lower()).ratio()):
        yield getattr(package, name)
