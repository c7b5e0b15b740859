"""Install geovane as users do, in clean environments outside the checkout, and run it there.

python -m tests.install.check [wheel|git|extras|oldest ...]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = ["--constraint", ROOT / "constraints.txt"]
HOMES = "import geovane as gv; homes = gv.read_table('ames.csv')[:300]; price = homes['Sale_Price']"
EXTRAS = {
    "raster": """
with open('a.asc', 'w') as file:
    file.write('ncols 1\\nnrows 1\\nxllcorner -94\\nyllcorner 41.5\\ncellsize 1\\n7\\n')
assert (gv.RasterEncoder(gv.read_raster('a.asc', crs=4326)).fit_transform(homes) == 7).all()""",
    "osm": """
import rasterio, geovane.landcover.maps
with open('a.osm', 'w') as file:
    file.write('<osm version="0.6"><node id="1" lat="1" lon="1"><tag k="shop" v="pet"/></node></osm>')
assert 'shop=pet' in gv.read_osm('a.osm').classes_""",
    "nn": "gv.nn.ShapeEmbedder(gv.MPPEncoder(), 4).fit(homes.geometry)",
    "dask": """
import dask.dataframe, distributed
with distributed.Client(processes=False, dashboard_address=None):
    frame = dask.dataframe.from_pandas(homes[['Latitude', 'Longitude']], npartitions=2)
    gv.distributed.fit_transform(gv.DensityEncoder(), frame).compute()""",
    "xgboost": "gv.compare(homes.geometry, price, gv.CoordinateEncoder(), model='xgboost', cv=2)",
}


class Environment:
    def __init__(self, folder, *requirements):
        self.folder, self.python = folder, folder / "venv" / "bin" / "python"
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.run(sys.executable, "-m", "venv", "--clear", "--without-pip", "venv")
        self.run(sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet", *requirements)
        shutil.copy(ROOT / "examples" / "ames.csv", folder)

    def run(self, *command, **options):
        return subprocess.run(command, cwd=self.folder, env=self.variables, **{"check": True, **options})

    def run_commands(self):
        geovane, table = self.python.with_name("geovane"), ["ames.csv", "--target", "Sale_Price"]
        self.run(geovane, "evaluate", *table, "--model", "ridge", "--folds", "2", "--report", "report.html")
        self.run(geovane, "encode", *table, "-o", "features.parquet", "--save", "ames.gvn")
        self.run(geovane, "apply", "ames.gvn", "ames.csv", "-o", "again.csv")
        assert "kriging_estimate" in (self.folder / "again.csv").read_text()
        self.run(geovane, "train", *table, "-o", "model.gvn")
        self.run(geovane, "apply", "model.gvn", "ames.csv", "-o", "priced.csv")
        assert "applicable" in (self.folder / "priced.csv").read_text()


def build(folder):
    """The wheel, by way of the source archive."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def wheel(folder):
    """With no extras, the commands run and write nothing beside the code, and a missing extra is named."""
    environment = Environment(folder, build(folder), *PINS)
    installed = sorted((folder / "venv").glob("lib/*/site-packages/geovane/**/*"))
    assert any(path.name == "py.typed" for path in installed)
    environment.run_commands()
    assert sorted((folder / "venv").glob("lib/*/site-packages/geovane/**/*")) == installed
    uses = {
        "nn": "gv.nn",
        "dask": "gv.distributed",
        "osm": "open('a.osm', 'w').close(); gv.read_osm('a.osm')",
        "raster": EXTRAS["raster"],
    }
    for extra, use in uses.items():
        failed = environment.run(
            environment.python, "-c", f"{HOMES}\n{use}", check=False, capture_output=True
        )
        assert f'pip install ".[{extra}]"'.encode() in failed.stderr, failed.stderr.decode()
    # No folder can be made under a file, whoever asks: this is a machine with no writable cache.
    environment.variables["XDG_CACHE_HOME"] = str(folder / "ames.csv")
    environment.run(environment.python, "-c", f"{HOMES}; gv.CellEncoder().fit_transform(homes)")


def git(folder):
    Environment(folder, f"git+{ROOT.as_uri()}").run_commands()


def extras(folder):
    built = build(folder)
    for extra, use in EXTRAS.items():
        environment = Environment(folder, f"{built}[{extra}]", *PINS)
        environment.run(environment.python, "-c", f"{HOMES}\n{use}")


def oldest(folder):
    """The tests, on the oldest versions that pyproject.toml allows. torch is left to `extras`."""
    wanted = [
        *PROJECT["dependencies"],
        *(one for name in EXTRAS.keys() - {"nn"} for one in PROJECT["optional-dependencies"][name]),
    ]
    pinned = [re.sub(r">=([\d.]+)", r"==\1", one) for one in wanted]
    environment = Environment(
        folder, build(folder), *pinned, "pytest", "hypothesis", "h3", "openpyxl", "geo-encodings"
    )
    environment.run_commands()
    environment.run(
        environment.python, "-m", "pytest", "-q", ROOT / "tests", "--ignore", ROOT / "tests" / "nn"
    )


if __name__ == "__main__":
    for check in (wheel, git, extras, oldest):
        if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as temporary:
                check(Path(temporary))
            print(f"{check.__name__}: passed", flush=True)
