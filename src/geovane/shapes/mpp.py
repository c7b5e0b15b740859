"""Multi-Point Proximity."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from geovane._core.arrays import kernel_array, sample
from geovane._core.base import ClusterFit
from geovane._core.catalogue import saved
from geovane._core.earth.crs import PLANAR, WGS84, as_pyproj
from geovane._core.earth.locations import Pair
from geovane._core.earth.outlines import Outlines
from geovane._core.earth.units import label, metres, several_metres
from geovane._core.errors import check_choice, check_flag, check_whole
from geovane._core.inputs.reader import Rows
from geovane._core.memory import allocate, check_nameable
from geovane._core.typing import ColumnNames, CRSLike, Distance, Distances, TableLike
from geovane.layers.chunks import map_outlines
from geovane.layers.geometry import outlines_of
from geovane.shapes.base import RegionEncoder
from geovane.shapes.form import Form
from geovane.shapes.layout import Extent, centres, check_count, given_points, spacing
from geovane.shapes.proximity import fill_dense, sparse_proximities
from geovane.shapes.references import MAX_COLUMNS, MAX_LISTED, Grid, PointList, check_listable
from geovane.shapes.space import PlacedShapes, coordinates

if TYPE_CHECKING:
    import geopandas

_SQUARE = (-1, -1, 1, 1)


@saved("mpp-encoder")
class MPPEncoder(RegionEncoder):
    """exp(−distance / scale) from a shape of any type to each of a set of reference points.

    A point on or inside the shape gives 1. With a CRS, distances are metres on the globe. This is
    Multi-Point Proximity, as in the geo-encodings package, whose parameters it takes.

    Parameters
    ----------
    region : (west, south, east, north), optional
        What the grid covers, in `crs` if that is given and else in the fitted data's. Without it, the grid
        covers the fitted data. With it, shapes that have no CRS are planar.
    resolution : distance, optional
        The step between reference points. By default, the one that gives about `n_references` of them.
    scale : distance or list of distances, optional
        The distance at which a value falls to 1/e; by default the resolution. Each has its own columns.
    center : bool, default=False
        Start the grid half a step in from its corner.
    floor : float, optional
        Values at or below this become 0. It defaults to 0, or to 0.01 when `sparse`.
    sparse : bool, default=False
        Return a CSR matrix, at a cost that follows its non-zero values and not the size of the grid.
    references : {"grid", "hex", "kmeans", "sphere"} or points, optional
        A square grid (the default), a hexagonal one, k-means centres of the fitted data, an even lattice on
        the sphere, or your own points. Grids too wide for a flat map become the lattice.
    normalize : any of "position", "size" and "rotation", default=()
        Encode each shape's form, centred in the square from −1 to 1. The region, resolution, scale and
        references are then in that square's units. "rotation" also settles mirror images.
    n_references : int, default=400
        About how many reference points to lay out when there is no `resolution`.
    {location}
    {crs}
    {n_jobs}

    Attributes
    ----------
    references_ : GeoSeries
        The reference points, in the order of the columns. They are made each time that they are asked for.
    resolution_ : float
        The step between them, in metres or the drawing's units.
    scales_ : list of float
        The scales, in the same units.

    See Also
    --------
    ShapeMetricsEncoder : A few named measures of size and form.
    DIVEncoder : The tiles that a shape touches.

    Examples
    --------
    >>> encoder = MPPEncoder(region=(0, 0, 400, 300), resolution=100, center=True)
    >>> encoder.fit_transform(["POINT (120 80)", "LINESTRING (0 50, 400 50)"])[:, :5].round(2)
    array([[0.47, 0.65, 0.26, 0.1 , 0.37],
           [1.  , 1.  , 1.  , 1.  , 0.37]], dtype=float32)
    """

    short_name = "mpp"

    def __init__(
        self,
        region: Sequence[float] | None = None,
        resolution: Distance | None = None,
        scale: Distances | None = None,
        center: bool = False,
        floor: float | None = None,
        sparse: bool = False,
        references: "str | TableLike | None" = None,
        normalize: str | Sequence[str] = (),
        *,
        n_references: int = 400,
        location: ColumnNames = None,
        crs: CRSLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.region = region
        self.resolution = resolution
        self.scale = scale
        self.center = center
        self.floor = floor
        self.sparse = sparse
        self.references = references
        self.normalize = normalize
        self.n_references = n_references
        self.location = location
        self.crs = crs
        self.n_jobs = n_jobs

    def _cluster_fit(self) -> ClusterFit | str:
        if self.region is None:
            return "MPPEncoder with no region"
        learned = self.normalize or (isinstance(self.references, str) and self.references == "kmeans")
        return "MPPEncoder with normalize or k-means" if learned else ClusterFit.SAMPLE

    @property
    def references_(self) -> "geopandas.GeoSeries":
        import geopandas

        self._check_fitted()
        check_listable(len(self.layout_), "Listing the reference points")
        crs = PLANAR if self.form_ else self.reader_.fitted_crs
        x, y = coordinates(self.layout_.frame, self.layout_.points, crs)
        if not np.isfinite(x + y).all() or (crs != PLANAR and np.ptp(self.layout_.points[2]) > 3e6):
            crs = WGS84  # Most projections have no place for a lattice over the whole globe.
            x, y = coordinates(self.layout_.frame, self.layout_.points, crs)
        return geopandas.GeoSeries.from_xy(x, y, crs=as_pyproj(crs))

    def __dir__(self) -> list[str]:
        # scikit-learn reads each attribute that it lists, so showing an encoder would build every point.
        return [name for name in object.__dir__(self) if name != "references_" and hasattr(self, name)]

    @property
    def _n_features_out(self) -> int:
        return len(self.layout_) * len(self.scales_)

    @property
    def _placed_by_user(self) -> bool:
        return super()._placed_by_user or not isinstance(self.references, str | None)

    def _fit(self, rows: Rows, y: Any) -> None:
        check_flag(self.center, "center")
        check_flag(self.sparse, "sparse")
        self.floor_ = self._checked_floor()
        self.form_ = Form.fit(self.normalize, rows, self.n_jobs)
        planar = rows.locations.planar or self.form_ is not None
        step = None if self.resolution is None else metres(self.resolution, "resolution", planar=planar)
        scales = None if self.scale is None else several_metres(self.scale, "scale", planar=planar)
        self.layout_, self.resolution_ = self._lay_out(rows, step)
        self.scales_ = scales or [self.resolution_]
        check_count(self._n_features_out, MAX_COLUMNS, self.resolution_)
        if min(self.scales_) < 1e-12:
            raise ValueError(
                f"A scale of {min(self.scales_):g} is below the limit of 1e-12. Use smaller units."
            )

    def _checked_floor(self) -> float:
        if self.floor is None:
            return 0.01 if self.sparse else 0.0
        if not isinstance(self.floor, Real) or not 0 <= self.floor < 1:
            raise ValueError(f"floor must be a number from 0 to below 1, not {self.floor!r}.")
        if self.sparse and self.floor == 0:
            raise ValueError("With floor=0 no value is zero. For sparse output, give a floor such as 0.01.")
        return float(self.floor)

    def _lay_out(self, rows: Rows, step: float | None) -> tuple[Grid | PointList, float]:
        count = check_whole(self.n_references, "n_references", 1, MAX_LISTED)
        if not isinstance(self.references, str | None):
            crs = PLANAR if self.form_ else self.reader_.crs or self.reader_.fitted_crs
            given = given_points(self.references, crs)
            return given, step or spacing(given) or self._extent(rows).step_for(count)
        kind = check_choice(self.references or "grid", "references", ("grid", "hex", "kmeans", "sphere"))
        extent = self._extent(rows)
        if kind == "kmeans":
            found = centres(extent.frame, self._some_places(rows), step, count)
            return found, step or spacing(found) or extent.step_for(count)
        if step is None:
            extent.warn_of_outliers(rows)
        if kind == "sphere" or extent.wide:
            return extent.sphere(step, count)
        step = step or extent.step_for(count, cells=self.center, hexagonal=kind == "hex")
        return extent.grid(step, center=self.center, hexagonal=kind == "hex"), step

    def _extent(self, rows: Rows) -> Extent:
        if self.form_:
            return Extent.of_region(_SQUARE if self.region is None else self.region, PLANAR)
        return Extent.of(self.region, self.reader_.crs, rows, self.n_jobs)

    def _some_places(self, rows: Rows) -> Pair:
        """Places for k-means to cluster: a point on each shape or, for forms, their vertices."""
        some = rows.locations.take(sample(len(rows), 20_000))
        if not self.form_:
            return some.points
        xy = self.form_.apply(outlines_of(some), some.crs).xy
        x, y = xy[sample(len(xy), 20_000)].T
        return x, y

    def _transform(self, rows: Rows) -> Any:
        layout, crs = self.layout_, rows.locations.crs

        def place(outlines: Outlines) -> PlacedShapes:
            if self.form_:
                return PlacedShapes(self.form_.apply(outlines, crs), PLANAR, layout.frame, min(self.scales_))
            return PlacedShapes(outlines, crs, layout.frame, min(self.scales_))

        if self.sparse:
            return sparse_proximities(rows, place, layout, self.scales_, self.floor_ or 0.01, self.n_jobs)
        way_out = "Pass sparse=True, raise the resolution, or work in batches of rows."
        out = allocate((len(rows), self._n_features_out), way_out)
        check_listable(len(layout), "Dense output")
        points = kernel_array(layout.points)

        def fill(outlines: Outlines, positions: slice) -> None:
            fill_dense(out[positions], place(outlines), points, self.scales_, self.floor_)

        map_outlines(fill, rows, self.n_jobs, points_per_row=len(layout))
        return out

    def _feature_names(self) -> list[str]:
        check_nameable(self._n_features_out, "Work with the matrix itself, or raise the resolution.")
        if len(self.scales_) == 1:
            return [f"mpp_{point}" for point in range(len(self.layout_))]
        labels = [label(scale, planar=self.layout_.frame.planar) for scale in self.scales_]
        return [f"mpp_{scale}_{point}" for scale in labels for point in range(len(self.layout_))]
