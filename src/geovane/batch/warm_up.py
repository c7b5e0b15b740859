"""Compiling kernels ahead of time, for containers that are read-only or run on other processors."""

import inspect
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

import geovane
from geovane._core.base import GeoEstimator
from geovane._core.catalogue import public_classes
from geovane._kernels import jit
from geovane._kernels.folders import PREPARED, cache_folder
from geovane.layers.binding import layers_of

_ROWS = 600


def prepare_kernels(defaults: bool = True) -> Path:
    """Compile for each family of processors, and give the folder that holds the result.

    It covers each kernel that is in the cache and, with `defaults`, those of every estimator's defaults.
    """
    folder = cache_folder(default=PREPARED)
    folder.mkdir(parents=True, exist_ok=True)
    job = pickle.dumps((jit.cached_signatures(), defaults))

    def compile_for(family: str) -> None:
        # Numba fixes its target when it is imported, so each family takes a process.
        target = {"NUMBA_CPU_NAME": family, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(folder)}
        command = [sys.executable, "-P", "-m", __name__]
        done = subprocess.run(command, input=job, env=os.environ | target, capture_output=True, check=False)
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(f"The kernels could not be compiled into {folder}. {reason}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(compile_for, jit.runnable_families()))
    return folder


def _use_every_estimator(folder: Path) -> None:
    """Fit, save and use each with its defaults, on each kind of table, for amounts and for classes."""
    points, shapes, layers = _examples(folder)
    rng = np.random.default_rng(0)
    visits = points[: _ROWS // 20].sample(_ROWS, replace=True, random_state=0).reset_index(drop=True)
    visits = visits.assign(day=pd.Timestamp(0) + pd.to_timedelta(rng.integers(0, 800, _ROWS), "D"))
    visits["agent"] = rng.integers(0, 20, _ROWS)
    tables = [(points, {}), (shapes, {}), (visits, {"groups": "agent"}), (visits, {"time": "day"})]
    for kind in (kind for kind in public_classes() if issubclass(kind, GeoEstimator)):
        takes = inspect.signature(kind).parameters
        given = {name: layers[name] for name in takes if name in layers}
        if any(one.default is one.empty and name not in given for name, one in takes.items()):
            continue
        for X, roles in (table for table in tables if table[1].keys() <= takes.keys()):
            estimator, noise = kind(**given, **roles), rng.normal(size=_ROWS)
            targets = [] if is_classifier(estimator) else [X["size"].to_numpy() + noise]
            targets += [] if is_regressor(estimator) else [noise > 0]
            for y in (
                targets if "target_type" in takes or get_tags(estimator).target_tags.required else targets[:1]
            ):
                _use(estimator, X, y, folder / "saved.gvn")


def _examples(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """A table of points, one of shapes, and a value for each parameter that takes layers."""
    rng = np.random.default_rng(1)
    lon, lat = 10 + rng.random(_ROWS) / 20, 60 + rng.random(_ROWS) / 40
    lon[1], lat[1] = lon[0] + 1e-6, lat[0]  # As a second geocoding leaves.
    others = {"size": rng.random(_ROWS), "kind": rng.choice(["a", "b"], _ROWS)}
    boxes = shapely.box(lon, lat, lon + 1e-3, lat + 1e-3)
    shapes = geopandas.GeoDataFrame(others, geometry=boxes, crs=4326)
    objects = np.concatenate([boxes[:50], shapely.boundary(boxes[50:100]), shapely.centroid(boxes[100:])])
    layer = geovane.Layer(shapes.set_geometry(objects, crs=4326), "kind", values="size")
    layers: dict[str, Any] = {"layer": layer, "layers": [layer]}
    with suppress(ImportError):
        header = "ncols 100\nnrows 100\nxllcorner 9.99\nyllcorner 59.99\ncellsize 0.001"
        np.savetxt(folder / "height.asc", rng.random((100, 100)), header=header, comments="")
        layers["raster"] = geovane.read_raster(folder / "height.asc", crs=4326)
        layers["layers"].append(layers["raster"])
    return pd.DataFrame({"lon": lon, "lat": lat, **others}), shapes, layers


def _use(estimator: Any, X: pd.DataFrame, y: Any, path: Path) -> None:
    getattr(estimator, "fit_transform", estimator.fit)(X, y)
    geovane.save(estimator, path)
    for model in (estimator, geovane.load(path, layers_of(estimator))):
        method = next(name for name in ("predict_table", "transform", "predict") if hasattr(model, name))
        for rows in (X[:1], X[::-2], X):
            getattr(model, method)(rows)


def _compile_here() -> None:
    signatures, defaults = pickle.load(sys.stdin.buffer)
    for module, name, signature in signatures:
        getattr(import_module(module), name).compile(signature)
    if defaults:
        with warnings.catch_warnings(action="ignore"), TemporaryDirectory() as folder:
            _use_every_estimator(Path(folder))
    if jit.KernelCache.failure:
        raise jit.KernelCache.failure


if __name__ == "__main__":
    _compile_here()
