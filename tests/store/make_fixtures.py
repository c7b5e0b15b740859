"""Write the saved files that later releases must open, each with its expected output.

    python -m tests.store.make_fixtures NAME ...

Each format version has a folder. Never write a released file again: that it still opens is the test.
"""

import sys

import numpy as np

import geovane as gv
from geovane.store import FORMAT_VERSION
from tests.store.cases import FIXTURES, all_cases, new_homes, output_of


def main(names):
    folder, cases = FIXTURES.with_name(f"fixtures_v{FORMAT_VERSION}"), all_cases()
    folder.mkdir(exist_ok=True)
    for name in names:
        obj = cases[name]()
        gv.save(obj, folder / f"{name}.gvn")
        np.save(folder / f"{name}.npy", output_of(obj, new_homes()))
        print(f"{name}: {(folder / f'{name}.gvn').stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
