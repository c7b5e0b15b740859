"""Land cover on the block folds of Malta and Raleigh: `python -m benchmarks.bench_landcover [ROW ...]`."""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline

import geovane as gv
from benchmarks.harness import data_file
from geovane.landcover.models import build_model
from geovane.validation.cross_validation import fit_and_predict, out_of_fold

MALTA, RALEIGH = "EPSG:3035", "EPSG:32119"
SAMPLES = {MALTA: "landcover/malta_samples.csv", RALEIGH: "imagery/raleigh_samples.csv"}
BUFFERS = {MALTA: 500, RALEIGH: 0}


class Row(NamedTuple):
    title: str
    crs: str
    build: Callable
    target: float | None = None


@cache
def osm():
    return gv.read_osm(data_file("landcover/malta-2018.osm.pbf"))


def copernicus():
    names = "imperviousness", "tree_cover", "grassland"
    return gv.read_raster([data_file(f"imagery/malta_{name}.tif") for name in names])


def landsat():
    return gv.read_raster(data_file("imagery/raleigh_landsat.tif"))


def streams():
    return gv.read_layer(data_file("imagery/raleigh_streams.parquet"))


def extra_trees():
    return ExtraTreesClassifier(300, random_state=0, n_jobs=-1)


def default(title, crs, *layers, target=None):
    return Row(title, crs, lambda: gv.LandCoverClassifier([layer() for layer in layers], crs=crs), target)


def network(title, model, encoding, *rasters):
    return Row(
        title, MALTA, lambda: build_model([osm(), *(one() for one in rasters)], model, encoding, crs=MALTA)
    )


ROWS = {
    "xy": Row("Malta: x and y, extra trees", MALTA, extra_trees),
    "osm": default("Malta: OpenStreetMap", MALTA, osm, target=0.67),
    "rasters": default("Malta: three rasters", MALTA, copernicus),
    "both": default("Malta: both", MALTA, osm, copernicus, target=0.67),
    "pixels": Row(
        "Raleigh: pixels, extra trees",
        RALEIGH,
        lambda: make_pipeline(gv.RasterEncoder(landsat(), crs=RALEIGH), extra_trees()),
    ),
    "landsat": default("Raleigh: Landsat", RALEIGH, landsat),
    "streams": default("Raleigh: Landsat and streams", RALEIGH, landsat, streams, target=0.68),
}
NETWORKS = {
    "gscm-mixer": network("Malta: GSCM, Mixer", "mixer", "gscm"),
    "gscm-mixer-bands": network("Malta: GSCM and bands, Mixer", "mixer", "gscm", copernicus),
    "channels-perceiver": network("Malta: channels, Perceiver", "perceiver", "channels"),
    "channels-perceiver-bands": network(
        "Malta: channels and bands, Perceiver", "perceiver", "channels", copernicus
    ),
    "gscm-perceiver": network("Malta: GSCM, Perceiver", "perceiver", "gscm"),
    "channels-mixer": network("Malta: channels, Mixer", "mixer", "channels"),
    "objects-perceiver": network("Malta: objects, Perceiver", "perceiver", "objects"),
}


def score(row, buffer, n_folds):
    """Print the scores of the folds' pooled predictions, and the mean time of a fold."""
    samples = pd.read_csv(data_file(SAMPLES[row.crs]))
    X, y, splits = samples[["x", "y"]], samples["label"].to_numpy(), []
    buffer = BUFFERS[row.crs] if buffer is None else buffer
    for fold in range(n_folds):
        held = samples["block_fold"] == fold
        splits.append((np.flatnonzero(KDTree(X[held]).query(X)[0] > buffer), np.flatnonzero(held)))
    classes, model, start = np.unique(y), row.build(), time.process_time()
    result = out_of_fold(fit_and_predict(model, X, y, classes), splits, len(y))
    truth, predicted = y[result.tested], classes[result.predictions[result.tested].argmax(axis=1)]
    accuracy, verdict = np.mean(truth == predicted), ""
    if row.target and (buffer, n_folds) == (BUFFERS[row.crs], 5):
        verdict = f"  (target {row.target:.0%}{', MISSED' if accuracy < row.target else ''})"
    kappa = cohen_kappa_score(truth, predicted)
    print(
        f"{row.title:<38} buffer {buffer:>5,.0f} m  {accuracy:.1%}  kappa {kappa:.3f}  "
        f"{(time.process_time() - start) / n_folds:3.0f} CPU s a fold{verdict}",
        flush=True,
    )


def main(arguments=()):
    known, parser = ROWS | NETWORKS, argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"by default all but the networks: {' '.join(known)}"
    )
    parser.add_argument(
        "--buffer", type=float, help="in metres; by default 500 on Malta, and none in Raleigh"
    )
    parser.add_argument(
        "--folds", type=int, default=5, choices=range(1, 6), help="score only the first so many"
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.rows) - set(known):
        parser.error(f"no row is named {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    for name in options.rows or ROWS:
        score(known[name], options.buffer, options.folds)


if __name__ == "__main__":
    main(sys.argv[1:])
