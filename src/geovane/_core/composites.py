"""Looking inside scikit-learn's pipelines and unions.

They are known by their attributes, since importing them takes 0.15 s that one encoder shouldn't cost.
"""

from collections.abc import Iterator
from typing import Any

from geovane._core.inputs.reader import LocationReader

# Channels and sparse grids have tens of millions of features, whose names are never made unasked.
MAX_NAMED = 100_000


def members(model: Any) -> Iterator[Any]:
    """The estimators that a pipeline, union or column transformer is made of; any other, itself."""
    lists = (getattr(model, name, None) for name in ("steps", "transformer_list", "transformers_"))
    named = next((one for one in lists if isinstance(one, list | tuple)), None)
    if named is None:
        yield model
        return
    for _, member, *_ in named:
        yield from members(member)


def encoders_of(model: Any) -> list[Any]:
    """The encoders of a plain union, side by side; any other model, itself."""
    if hasattr(model, "transformer_list") and not model.transformer_weights:
        parts = [part for _, part in model.transformer_list]
        if not any(isinstance(part, str) for part in parts):
            return parts
    return [model]


def readers(model: Any) -> list[LocationReader]:
    """The reader of each place that a fitted model encodes. A `GeoVectorizer` may have several."""
    found = []
    for part in members(model):
        found += (
            [part.reader_]
            if hasattr(part, "reader_")
            else [one.reader for one in getattr(part, "places_", ())]
        )
    return found
