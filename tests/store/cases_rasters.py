import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import geovane as gv
from geovane.layers.binding import layers_of, with_rasters
from tests.store.cases import GRADE, HOMES, case, surroundings


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def terrain():
    """The rasters of every case. Kept outputs depend on them, so they never change."""
    rows, columns = np.indices((80, 160))
    paths = [Path(_folder().name, f"{name}.asc") for name in ("height", "soil")]
    for path, values in zip(
        paths, [(3 * rows + columns**2) % 97, (rows // 3 + columns // 5) % 3], strict=True
    ):
        header = "ncols 160\nnrows 80\nxllcorner 9.6\nyllcorner 59.8\ncellsize 0.005"
        np.savetxt(path, values, "%d", header=header, comments="")
    return gv.read_raster(paths, categorical="soil", crs="EPSG:4326")


def with_terrain(obj):
    """A loaded object with its rasters again, if it had any."""
    return with_rasters(obj, terrain()) if any(isinstance(one, gv.Raster) for one in layers_of(obj)) else obj


@case
def raster():
    return gv.RasterEncoder(terrain(), [700, "2 km"], ["mean", "std", "max"]).fit(HOMES)


@case
def fused_land_cover():
    classifier = gv.LandCoverClassifier(
        [surroundings().select("park"), terrain().select("height")], 1000, covariates="area", groups="kind"
    )
    return classifier.fit(HOMES[:16], GRADE[:16])
