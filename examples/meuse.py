"""From soil samples and a raster to a map of zinc, with intervals and the area where the model applies.

    python examples/meuse.py meuse.gpkg meuse_grid.tif [zinc.tif]

The command line does the same:

    geovane train meuse.gpkg --target zinc --columns "" --layer meuse_grid.tif -o zinc.gvn
    geovane map zinc.gvn --layer meuse_grid.tif -o zinc.tif
"""

import argparse
from pathlib import Path

import geovane as gv

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("samples", type=Path)
parser.add_argument("raster", type=Path)
parser.add_argument("output", type=Path, nargs="?", default=Path("zinc.tif"))
arguments = parser.parse_args()

samples, terrain = gv.read_table(arguments.samples), gv.read_raster(arguments.raster)
# A map has only places and layers, so the samples' other measurements stay out of the model.
model = gv.GeoRegressor(layers=[terrain]).fit(samples.geometry, samples["zinc"])
grid = gv.write_map(model, arguments.output)
print(
    f"Wrote {gv.read_raster(arguments.output)}, {grid.width} × {grid.height} cells, and a preview beside it"
)
