"""Small rasters for tests."""

import numpy as np
import pandas as pd
import rasterio

import geovane as gv

CRS, WEST, NORTH = "EPSG:32633", 500_000, 5_300_000


def write(path, values, cell=10, origin=(WEST, NORTH), names=None, **profile):
    """A GeoTIFF of a (rows, columns) or (bands, rows, columns) array."""
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    transform = rasterio.Affine(cell, 0, origin[0], 0, -cell, origin[1])
    profile = {"crs": CRS, "transform": transform, "dtype": values.dtype} | profile
    count, height, width = values.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, **profile) as dataset:
        dataset.write(values)
        if names:
            dataset.descriptions = names
    return path


def at_cells(columns, rows, cell=10):
    """Places at fractional columns and rows of the default grid."""
    return pd.DataFrame({"x": WEST + cell * np.asarray(columns), "y": NORTH - cell * np.asarray(rows)})


def encode(raster, X, *options, **keywords):
    raster = raster if isinstance(raster, gv.Raster) else gv.read_raster(raster)
    encoder = gv.RasterEncoder(raster, *options, **{"crs": CRS} | keywords)
    return encoder.set_output(transform="pandas").fit_transform(X)
