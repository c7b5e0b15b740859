"""The objects around places: shops, roads, parks and whatever else a map holds."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import shapely
from scipy import sparse

from geovane._core.catalogue import saved
from geovane._core.docstrings import documented
from geovane._core.earth.crs import PLANAR, WGS84, as_pyproj, read_crs, reproject
from geovane._core.earth.locations import Locations
from geovane._core.earth.outlines import Outlines
from geovane._core.errors import CountWarning, RowError, as_list, check_state, warn
from geovane._core.inputs.reader import LocationReader
from geovane._core.typing import Column, ColumnNames, CRSLike, TableLike
from geovane.layers import extent as layer_extent
from geovane.layers import geometry as layer_geometry
from geovane.layers.classes import class_name, class_table, matching, read_classes, read_values
from geovane.layers.geometry import same_crs
from geovane.layers.indexed import Indexed

if TYPE_CHECKING:
    import geopandas

Classes: TypeAlias = "Hashable | Column | None"
Values: TypeAlias = "ColumnNames | Mapping[str, Column]"
Extent: TypeAlias = "Sequence[float] | shapely.Geometry | geopandas.GeoSeries | geopandas.GeoDataFrame | None"


@saved("layer")
@documented
@dataclass(frozen=True, init=False, eq=False, repr=False)
class Layer(Indexed):
    """Points, lines and polygons, each with classes, numeric values or both.

    A layer never changes, so any number of encoders, clones and threads share it and its index.

    Parameters
    ----------
    data : GeoDataFrame, or any other input with locations
        The objects. They keep their true shape.
    classes : column name, or a sequence with an entry for each object, optional
        Each entry is a class or a list of classes. "categories.primary" names a field of a nested column.
        By default, all objects are in the class "object".
    values : column name, list of them, or dict of names and sequences, optional
        Numeric attributes, such as population or height, for encoders to sum and average. Gaps are allowed.
    class_names : sequence of str, optional
        The classes to have, in this order, whether or not any object is in them. By default, all, sorted.
    extent : (west, south, east, north) or polygons, optional
        Where the data is complete, in the CRS of `data`. By default, the box around the objects.
    {location}
    {crs}

    Attributes
    ----------
    names, value_names : tuple of str
        The classes and the values, in the order that features follow.
    values : ndarray of shape (objects, values), or None if it has none

    See Also
    --------
    read_layer, read_osm : Read a layer from a file.
    NearbyEncoder, OverlayEncoder : What a layer has around each row, and inside it.

    Examples
    --------
    >>> import pandas as pd
    >>> shops = pd.DataFrame({"lat": [35.90, 35.91], "lon": [14.50, 14.51]})
    >>> layer = Layer(shops, [["shop", "shop=pet"], ["shop", "shop=books"]])
    >>> layer
    <Layer of 2 objects in 3 classes>
    >>> layer.counts
    {'shop': 2, 'shop=books': 1, 'shop=pet': 1}
    >>> layer.select("shop=p*")
    <Layer of 1 object in 1 class>
    """

    # Flat arrays take a fifth of the memory of shapely objects.
    outlines: Outlines
    crs: str
    names: tuple[str, ...]
    # An object's kind is its set of classes: `kind_classes[kind_starts[kind]:kind_starts[kind + 1]]`.
    kinds: np.ndarray
    kind_starts: np.ndarray
    kind_classes: np.ndarray
    extent_parts: np.ndarray
    value_names: tuple[str, ...] = ()
    values: np.ndarray | None = None

    def __init__(
        self,
        data: TableLike,
        classes: Classes = None,
        *,
        values: Values = None,
        class_names: Sequence[str] | None = None,
        extent: Extent = None,
        location: ColumnNames = None,
        crs: CRSLike = None,
    ) -> None:
        _, rows = LocationReader.fit(data, location, crs, quiet=True)
        kinds, labels = read_classes(rows.table, classes, listed=class_names is not None)
        value_names, numbers = read_values(rows.table, values)
        kinds, numbers, objects = rows.select(kinds), rows.select(numbers), rows.locations
        if objects.xy is not None:
            outlines = layer_geometry.of_points(*objects.xy)
        else:
            try:
                outlines = layer_geometry.of_shapes(objects.geometries, objects.bounds, objects.crs)
            except RowError as error:
                raise RowError(
                    np.flatnonzero(rows.present)[error.row], f"of the layer {error.problem}"
                ) from None
        counts = np.bincount(kinds, minlength=len(labels))
        used = [kind for kind, count in zip(labels, counts, strict=True) if count and kind]
        unclassed = np.array([not kind for kind in labels])[kinds]
        if lost := len(rows.table) - len(rows) + int(np.isnan(numbers[unclassed]).all(axis=1).sum()):
            warn(CountWarning(lost, "of the layer had no geometry or no class, and got left out."))
        if class_names is None:
            names = sorted({name for kind in used for name in kind})
        else:
            names = list(dict.fromkeys(map(class_name, as_list(class_names))))
        if extent is None:
            parts = layer_extent.bounding_box(outlines, objects.crs)
        else:
            parts = layer_extent.read_extent(extent, objects.crs)
        self._fill(
            outlines, objects.crs, names, kinds, class_table(labels, names), parts, value_names, numbers
        )

    @classmethod
    def assemble(
        cls,
        outlines: Outlines,
        crs: str,
        names: Sequence[str],
        kinds: np.ndarray,
        table: sparse.csr_array,
        extent_parts: np.ndarray,
        value_names: Sequence[str] = (),
        values: np.ndarray | None = None,
    ) -> Self:
        """A layer from the arrays that readers make. `table` marks the classes of each kind."""
        layer = object.__new__(cls)
        layer._fill(outlines, crs, names, kinds, table, extent_parts, value_names, values)
        return layer

    def _fill(
        self,
        outlines: Outlines,
        crs: str,
        names: Sequence[str],
        kinds: np.ndarray,
        table: sparse.csr_array,
        extent_parts: np.ndarray,
        value_names: Sequence[str],
        values: np.ndarray | None,
    ) -> None:
        values, kept = values if value_names else None, (np.diff(table.indptr) > 0)[kinds]
        if values is not None:
            kept |= ~np.isnan(values).all(axis=1)
        if not kept.all():
            outlines, kinds = layer_geometry.take(outlines, np.flatnonzero(kept)), kinds[kept]
            values = None if values is None else values[kept]
        vars(self).update(
            outlines=outlines,
            crs=crs,
            names=tuple(names),
            kinds=kinds.astype(np.uint32),
            kind_starts=table.indptr.astype(np.int64),
            kind_classes=table.indices.astype(np.uint32),
            extent_parts=extent_parts,
            value_names=tuple(value_names),
            values=values,
        )
        self.__post_init__()

    def __post_init__(self) -> None:
        layer_geometry.check(self.outlines)
        check_state(
            read_crs(self.crs)
            and layer_geometry.are_runs(self.kind_starts, len(self.kind_classes), least=0)
            and self.kinds.shape == (len(self.outlines),)
            and self.kinds.dtype == self.kind_classes.dtype == np.uint32
            and self.kind_classes.ndim == 1
            and (self.kinds < len(self.kind_starts) - 1).all()
            and (self.kind_classes < len(self.names)).all()
            and self._numbers.shape == (len(self), len(self.value_names))
            and self._numbers.dtype == np.float64,
            "a layer",
        )
        for array in (*self.outlines.arrays, self.kinds, self.kind_starts, self.kind_classes, self._numbers):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.kinds)

    def __repr__(self) -> str:
        objects, classes = len(self), len(self.names)
        text = f"{objects:,} object{'s' * (objects != 1)} in {classes:,} class{'es' * (classes != 1)}"
        return f"<Layer of {text}{', with ' * bool(self.value_names)}{', '.join(self.value_names)}>"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def classes_(self) -> np.ndarray:
        """The names of the classes, in the order that features follow."""
        return np.array(self.names, dtype=object)

    @property
    def counts(self) -> dict[str, int]:
        """The number of objects in each class."""
        by_kind = np.bincount(self.kinds, minlength=len(self.kind_starts) - 1)
        return dict(zip(self.names, (by_kind @ self._table).tolist(), strict=True))

    @property
    def membership(self) -> sparse.csr_array:
        """A boolean matrix with a row for each object and a column for each class."""
        return self._table[self.kinds]

    @property
    def geometries(self) -> np.ndarray:
        """The objects as shapely geometries in `crs`, made anew on each use. Long edges come back split."""
        return layer_geometry.to_shapes(self.outlines)

    @cached_property
    def extent(self) -> shapely.Geometry:
        """Where the data is complete, in `crs`. Encoders warn about places whose radius leaves it."""
        return shapely.union_all(shapely.make_valid(self.extent_parts))

    @cached_property
    def coverage(self) -> shapely.Geometry:
        """The part of `extent` that objects fill, with gaps of up to about 5 km closed: no open sea."""
        return layer_extent.coverage(self.outlines, self.crs) & self.extent

    @property
    def planar(self) -> bool:
        return self.crs == PLANAR

    def to_geodataframe(self) -> "geopandas.GeoDataFrame":
        """The objects, with a list of each one's classes in the column "classes", and their values."""
        import geopandas

        labels = self._labels()
        classes = [list(labels[kind]) for kind in self.kinds.tolist()]
        columns = {"classes": classes, **dict(zip(self.value_names, self._numbers.T, strict=True))}
        return geopandas.GeoDataFrame(columns, geometry=self.geometries, crs=as_pyproj(self.crs))

    def select(self, *classes: str | Iterable[str]) -> Self:
        """A layer with just these classes, in this order. "shop=*" stands for all that begin so."""
        return self._of_classes(matching(classes, self.names))

    def drop(self, *classes: str | Iterable[str]) -> Self:
        """A layer without these classes or any under them: "shop" takes "shop=pet" along."""
        named = set(matching(classes, self.names))
        return self._of_classes([n for n in self.names if n not in named and n.split("=")[0] not in named])

    def as_points(self) -> Self:
        """A layer with each object reduced to one point that lies on it."""
        if len(self.outlines.xy) == len(self):
            return self
        batches = []
        for rows in np.array_split(np.arange(len(self)), 1 + len(self) // layer_geometry.BATCH):
            shapes = layer_geometry.to_shapes(layer_geometry.take(self.outlines, rows))
            x, y = Locations.of_shapes(shapes, self.crs).points
            batches.append(
                layer_geometry.of_points(*reproject(x, y, PLANAR if self.planar else WGS84, self.crs))
            )
        return self._replace(outlines=layer_geometry.join(batches))

    @classmethod
    def concat(cls, layers: Iterable["Layer"]) -> Self:
        """The objects and extents of several layers in one CRS together, with their classes sorted.

        An object has a gap in each value that its own layer lacks.
        """
        layers = list(layers)
        systems = sorted({layer.crs for layer in layers})
        if not systems or not all(same_crs(systems[0], other) for other in systems):
            raise ValueError(f"Layers to join must be in one CRS, not in {systems}. Reproject their data.")
        value_names = list(dict.fromkeys(name for layer in layers for name in layer.value_names))
        values = [np.full((len(layer), len(value_names)), np.nan) for layer in layers]
        for block, layer in zip(values, layers, strict=True):
            block[:, [value_names.index(name) for name in layer.value_names]] = layer._numbers
        names = sorted({name for layer in layers for name in layer.names})
        distinct: dict[tuple[str, ...], int] = {}
        kinds = [
            np.array([distinct.setdefault(kind, len(distinct)) for kind in layer._labels()], int)[layer.kinds]
            for layer in layers
        ]
        return cls.assemble(
            layer_geometry.join([layer.outlines for layer in layers]),
            layers[0].crs,
            names,
            np.concatenate(kinds),
            class_table(list(distinct), names),
            np.concatenate([layer.extent_parts for layer in layers]),
            value_names,
            np.concatenate(values),
        )

    def _replace(self, **changes: Any) -> Self:
        """A layer with other values for some arguments of `assemble`."""
        kept = "outlines", "crs", "names", "kinds", "extent_parts", "value_names", "values"
        return self.assemble(
            **{name: getattr(self, name) for name in kept} | {"table": self._table} | changes
        )

    def _with_classes(self, names: Sequence[str]) -> Self:
        return self._replace(names=names, table=class_table(self._labels(), names))

    def _of_classes(self, names: Sequence[str]) -> Self:
        """The same, without the objects that have only values left."""
        table = class_table(self._labels(), names)
        values = np.where((np.diff(table.indptr) > 0)[self.kinds, None], self._numbers, np.nan)
        return self._replace(names=names, table=table, values=values)

    def _take(self, rows: np.ndarray) -> Self:
        """Some of the objects, with no extent."""
        used, kinds = np.unique(self.kinds[rows], return_inverse=True)
        return self._replace(
            outlines=layer_geometry.take(self.outlines, rows),
            kinds=kinds,
            table=self._table[used],
            extent_parts=np.empty(0, object),
            values=self._numbers[rows],
        )

    @property
    def _numbers(self) -> np.ndarray:
        return np.empty((len(self), 0)) if self.values is None else self.values

    def _labels(self) -> list[tuple[str, ...]]:
        names, offsets = self.classes_[self.kind_classes].tolist(), self.kind_starts.tolist()
        return [tuple(names[first:end]) for first, end in pairwise(offsets)]

    @cached_property
    def _extent_layer(self) -> "Layer":
        parts, names = self.extent_parts, ["extent"]
        outlines = layer_geometry.of_shapes(parts, shapely.bounds(parts), self.crs, longest=2000.0)
        return self.assemble(
            outlines, self.crs, names, np.zeros(len(parts), int), class_table([names], names), parts
        )

    @cached_property
    def _bounds(self) -> tuple[float, ...]:
        x, y = self.outlines.xy.T if len(self) else np.zeros((2, 1))
        return x.min(), y.min(), x.max(), y.max()
