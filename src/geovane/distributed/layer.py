"""A layer that is too large for one worker."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from geovane._core.earth.crs import read_crs
from geovane._core.errors import RowCounts, as_list, holding_counts, warn_counts
from geovane._core.inputs.frames import location_sources, to_frame
from geovane._core.inputs.reader import LocationReader
from geovane._core.typing import ColumnNames, CRSLike
from geovane.distributed.held import Held
from geovane.distributed.parquet import ParquetParts, Piece
from geovane.distributed.places import head
from geovane.distributed.tasks import Later, compute, compute_by_rows, keep, later, partitions
from geovane.layers import extent as layer_extent
from geovane.layers import geometry as layer_geometry
from geovane.layers.classes import class_name, class_table
from geovane.layers.layer import Extent, Layer

_PIECE_OBJECTS = 250_000


class PartitionedLayer(Held):
    """A `Layer` that stays spread over a cluster's workers, for the Nearby, Overlay and GSCM encoders.

    It is read when it is made, so it needs a running client. Encoders that have it go through
    `distributed.fit_transform` and `distributed.transform`.

    Parameters
    ----------
    data : Dask frame, path or URL
        The objects, or a folder of GeoParquet files that holds them, in any order.
    classes : column name, optional
        Each entry is a class or a list of classes.
    values : column name or list of them, optional
        Numeric attributes.
    class_names, extent, location, crs : optional
        As for `Layer`.

    Examples
    --------
    >>> from geovane import NearbyEncoder, distributed
    >>> nearby = NearbyEncoder(PartitionedLayer("objects/", "kind"))  # doctest: +SKIP
    >>> features = distributed.fit_transform(nearby, rides)  # doctest: +SKIP
    """

    def __init__(
        self,
        data: Any,
        classes: str | None = None,
        *,
        values: ColumnNames = None,
        class_names: Sequence[str] | None = None,
        extent: Extent = None,
        location: ColumnNames = None,
        crs: CRSLike = None,
    ) -> None:
        super().__init__()
        if not (classes is None or np.isscalar(classes)):
            raise TypeError(
                f"classes must name a column of the partitions, not be a {type(classes).__name__}."
            )
        values = [] if values is None else as_list(values)
        frames = _frames(data, [*([] if classes is None else [classes]), *values], location, read_crs(crs))
        first = head(frames)
        reader, _ = LocationReader.fit(first, location, crs, quiet=True)
        read = keep(later(_read, reader, classes, values, frame) for frame in frames)
        summaries = compute_by_rows([later(_summary, each) for each in read], frames)
        warn_counts(sum((counts for *_, counts in summaries), Counter()))
        filled = [at for at, (size, *_) in enumerate(summaries) if size]
        if not filled:
            raise ValueError("The layer has no object with both a geometry and a class.")
        sizes, systems, names, extremes, _ = zip(*(summaries[at] for at in filled), strict=True)
        if not all(layer_geometry.same_crs(systems[0], other) for other in systems):
            raise ValueError(f"The layer's partitions must be in one CRS, not in {sorted(set(systems))}.")
        self.crs, self.sizes = systems[0], list(sizes)
        self.names = tuple(
            sorted({name for some in names for name in some})
            if class_names is None
            else dict.fromkeys(map(class_name, as_list(class_names)))
        )
        # The layer's classes and extent, with no object.
        self.blank = Layer.assemble(
            layer_geometry.join([]),
            self.crs,
            self.names,
            np.empty(0, int),
            class_table([], self.names),
            layer_extent.bounding_box(layer_geometry.of_points(*np.vstack(extremes).T), self.crs)
            if extent is None
            else layer_extent.read_extent(extent, self.crs),
            list(map(str, values)),
            np.empty((0, len(values))),
        )
        self.planar, self.value_names = self.blank.planar, self.blank.value_names
        self.parts = keep(later(_with_classes, self.names, read[at]) for at in filled)

    @property
    def classes_(self) -> np.ndarray:
        """The names of the classes, in the order that features follow."""
        return self.blank.classes_

    def __repr__(self) -> str:
        return f"<PartitionedLayer of {sum(self.sizes):,} objects in {len(self.names):,} classes>"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def _collect(self) -> Layer:
        return joined(self.blank, compute(self.parts))


def joined(blank: Layer, parts: Sequence[Layer]) -> Layer:
    """Parts of a layer as one, with the classes and extent of the whole."""
    return Layer.concat([blank, *parts])._with_classes(list(blank.names))


def _frames(data: Any, names: list[Any], location: Any, crs: str | None) -> list[Later]:
    if hasattr(data, "npartitions"):
        return partitions(data)
    if not isinstance(data, str | os.PathLike):
        raise TypeError(
            f"A PartitionedLayer takes a Dask frame or a folder of GeoParquet, not {type(data).__name__}. "
            "For objects in memory, use Layer."
        )
    file, pieces = ParquetParts.open(data, crs, _PIECE_OBJECTS)
    sources = location_sources(file.head, location)[:1]
    # A field of a nested column, such as "categories.primary", needs that column.
    columns = [name if name in file.schema.names else file.column_name(name.split(".")[0]) for name in names]
    return [later(_frame, file, piece, sources, list(dict.fromkeys(columns)), crs) for piece in pieces]


def _frame(
    file: ParquetParts, piece: Piece, sources: Any, columns: list[str], crs: str | None
) -> pd.DataFrame:
    with file.naming_rows(piece.first):
        return to_frame(file.read_piece(piece, [*sources[0], *columns]), {}, file.decimal, sources, crs)


def _read(
    reader: LocationReader, classes: Any, values: list[Any], frame: pd.DataFrame
) -> tuple[Layer | None, RowCounts]:
    if not len(frame):
        return None, Counter()
    with holding_counts() as held:
        layer = Layer(frame, classes, values=values, location=reader.source, crs=reader.crs)
    return layer, held


def _summary(read: tuple[Layer | None, RowCounts]) -> tuple[int, Any, Any, Any, RowCounts]:
    layer, counts = read
    if not layer:
        return 0, None, None, None, counts
    xy = layer.outlines.xy
    # The vertices that settle a bounding box, even one across the antimeridian.
    sides = (side for side in (xy[xy[:, 0] < 0], xy[xy[:, 0] >= 0]) if len(side))
    extremes = [extreme(side, axis=0) for side in sides for extreme in (np.min, np.max)]
    return len(layer), layer.crs, layer.names, extremes, counts


def _with_classes(names: tuple[str, ...], read: tuple[Layer, RowCounts]) -> Layer:
    return read[0]._with_classes(names)._replace(extent_parts=np.empty(0, object))
