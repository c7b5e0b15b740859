"""What the hand-written vectors of `_kernels/lanes.py` gain: the same kernels, compiled one value wide."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import geovane as gv
from benchmarks.bench_points import prices
from benchmarks.harness import best_time, clustered


def jobs():
    places = clustered(100_000)
    kriging = gv.KrigingEncoder(n_jobs=1).fit(places[:50_000], prices(places[:50_000]))
    return {
        "Ten nearest neighbours": lambda: gv.NeighborEncoder(n_jobs=1).fit_transform(places),
        "Kriging new rows": lambda: kriging.transform(places[50_000:]),
    }


def measure(path):
    found = {}
    for name, job in jobs().items():
        job()
        found[name], found[f"{name} time"] = best_time(job)
    np.savez(path, **found)


def main():
    with tempfile.TemporaryDirectory() as folder:
        package = shutil.copytree(Path(gv.__file__).parent, Path(folder) / "geovane")
        lanes = package / "_kernels" / "lanes.py"
        lanes.write_text(lanes.read_text().replace("WIDTH = 16", "WIDTH = 1"))
        files = [Path(folder) / f"{name}.npz" for name in ("wide", "narrow")]
        measure(files[0])
        variables = os.environ | {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": folder}
        subprocess.run([sys.executable, "-m", "benchmarks.bench_lanes", files[1]], env=variables, check=True)
        wide, narrow = (dict(np.load(file)) for file in files)
    for name in (name for name in wide if not name.endswith(" time")):
        np.testing.assert_allclose(wide[name], narrow[name], rtol=1e-3, atol=1e-4)
        print(f"{name:<28} {narrow[f'{name} time'] / wide[f'{name} time']:.1f} times as fast with lanes")


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
