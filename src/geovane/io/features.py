"""Moved to `_core.features`."""

from geovane._core.features import Block, Features, as_block

__all__ = ["Block", "Features", "as_block"]
