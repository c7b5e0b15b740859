"""The cell that holds each row."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from geovane._core.base import ClusterFit, GeoEncoder
from geovane._core.catalogue import saved
from geovane._core.earth import cell_shapes
from geovane._core.earth.cells import cell_system, on_earth, read_levels
from geovane._core.inputs.reader import Rows
from geovane._core.typing import Column, ColumnNames, CRSLike

if TYPE_CHECKING:
    import geopandas


@saved("cell-encoder")
class CellEncoder(GeoEncoder):
    """The id of the cell that holds each row, as text.

    Parameters
    ----------
    system : {"geohash", "h3", "s2"}, default="geohash"
        For S2, the id is the cell's token.
    level : int, str or a list of them, default="1 km"
        The system's own number, or a size such as "1 km", which picks the level nearest to it.
        Each level gives a column.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    levels_ : list of int
        In the system's own numbers.

    See Also
    --------
    CellTargetEncoder : The target's statistics in each cell.

    Examples
    --------
    >>> import pandas as pd
    >>> encoder = CellEncoder(level=5)
    >>> ids = encoder.fit_transform(pd.DataFrame({"lat": [57.649], "lon": [10.407]}))
    >>> ids
    array([['u4pru']], dtype=object)
    >>> encoder.centers(ids).to_wkt(rounding_precision=3)[0]
    'POINT (10.393 57.634)'
    """

    short_name = "cell"

    def __init__(
        self,
        system: str = "geohash",
        level: int | str | Sequence[int | str] = "1 km",
        *,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.system = system
        self.level = level
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        return ClusterFit.SAMPLE

    def centers(self, ids: Column) -> "geopandas.GeoSeries":
        """The centre of each cell, as a GeoSeries in WGS 84. It needs no fitting."""
        return cell_shapes.decode(cell_system(self.system), ids, cell_shapes.centers)

    def polygons(self, ids: Column) -> "geopandas.GeoSeries":
        """The outline of each cell, as a GeoSeries in WGS 84, cut in two at the antimeridian."""
        return cell_shapes.decode(cell_system(self.system), ids, cell_shapes.polygons)

    def _fit(self, rows: Rows, y: Any) -> None:
        system = cell_system(self.system)
        on_earth(rows.locations)
        self.system_, self.levels_ = system.name, read_levels(system, self.level)

    def _transform(self, rows: Rows) -> list[pa.Array]:
        system, (lon, lat) = cell_system(self.system_), on_earth(rows.locations)
        return [system.text_at(lon, lat, level, self.n_jobs) for level in map(system.level, self.levels_)]

    def _output(self, rows: Rows, features: list[pa.Array]) -> Any:
        if self._container == "default":
            return rows.restore(np.column_stack([text.to_numpy(zero_copy_only=False) for text in features]))
        # Text goes from Arrow straight into the table: Python strings would cost ten times the work so far.
        if len(rows) < len(rows.present):
            positions = pa.array(np.cumsum(rows.present) - 1, mask=~rows.present)
            features = [text.cast(pa.large_string()).take(positions) for text in features]
        columns = dict(zip(self._feature_names(), features, strict=True))
        if self._container == "polars":
            import polars

            return polars.DataFrame([polars.Series(name, text) for name, text in columns.items()])
        frame = pa.table({name: text.cast(pa.large_string()) for name, text in columns.items()}).to_pandas()
        return (
            frame.set_axis(rows.table.native.index) if isinstance(rows.table.native, pd.DataFrame) else frame
        )

    def _feature_names(self) -> list[str]:
        return [f"{self.system_}_{level}" for level in self.levels_]
