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
    """Fit, save and use each with its defaults: on points and on shapes, for amounts and for classes."""
    rng = np.random.default_rng(0)
    lon, lat, amount = 10 + rng.random(_ROWS) / 20, 60 + rng.random(_ROWS) / 40, rng.normal(size=_ROWS)
    points = pd.DataFrame(
        {"lon": lon, "lat": lat, "size": rng.random(_ROWS), "kind": rng.choice(list("ab"), _ROWS)}
    )
    boxes = shapely.box(lon, lat, lon + 1e-3, lat + 1e-3)
    shapes = geopandas.GeoDataFrame(points[["size", "kind"]], geometry=boxes, crs=4326)
    objects = np.concatenate([boxes[:50], shapely.boundary(boxes[50:100]), shapely.centroid(boxes[100:])])
    layer = geovane.Layer(shapes.set_geometry(objects, crs=4326), "kind")
    layers: dict[str, Any] = {"layer": layer, "layers": [layer]}
    with suppress(ImportError):
        header = "ncols 2\nnrows 2\nxllcorner 9\nyllcorner 59\ncellsize 2\n"
        (folder / "height.asc").write_text(f"{header}1 2\n3.5 4\n")
        layers["raster"] = geovane.read_raster(folder / "height.asc", crs=4326)
        layers["layers"].append(layers["raster"])
    for kind in public_classes():
        takes = inspect.signature(kind).parameters if issubclass(kind, GeoEstimator) else {}
        given = {name: layers[name] for name in takes if name in layers}
        if not takes or any(one.default is one.empty and name not in given for name, one in takes.items()):
            continue
        estimator = kind(**given)
        targets = [amount + lon] * (not is_classifier(estimator)) + [amount > 0] * (
            not is_regressor(estimator)
        )
        for y in targets if "target_type" in takes or get_tags(estimator).target_tags.required else [None]:
            for X in (points, shapes):
                _use(estimator, X, y, folder / "saved.gvn", layers["layers"])


def _use(estimator: Any, X: pd.DataFrame, y: Any, path: Path, layers: list[Any]) -> None:
    getattr(estimator, "fit_transform", estimator.fit)(X, y)
    geovane.save(estimator, path)
    for model in (estimator, geovane.load(path, layers)):
        for method in ("transform", "predict", "predict_interval", "applicable"):
            for rows in (X[:1], X[::-2]) if hasattr(model, method) else ():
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
