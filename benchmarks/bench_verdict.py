"""How often `compare` declares a win for coordinates that are shuffled among the rows.

For more than a quick look: `python -m benchmarks.bench_verdict MODEL FIRST_SEED LAST_SEED [ROWS]`.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import geovane as gv
from benchmarks.harness import data_file

AMES = Path(__file__).parents[1] / "examples/ames.csv"
# Each table's target, and whether its logarithm is predicted.
TABLES = {
    "ames.csv": ("Sale_Price", True),
    "singapore_resales.csv": ("resale_price", True),
    "west_nile.csv": ("WnvPresent", False),
    "tanzania_pumps.csv": ("status_group", False),
    "malta_airbnb.csv": ("price", True),
}


def shuffled(table, rows, seed):
    rng = np.random.default_rng(seed)
    some = table.sample(min(rows, len(table)), random_state=rng).reset_index(drop=True)
    coordinates = some.filter(regex="(?i)^(latitude|longitude)$").columns
    some[coordinates] = rng.permutation(some[coordinates].to_numpy())
    return some


def main(model="ridge", first=0, last=1, rows=1000):
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    tables = {
        name: pd.read_csv(AMES if name == AMES.name else data_file(f"points/{name}")) for name in TABLES
    }
    wins = dict.fromkeys(TABLES, 0)
    for seed in range(first, last + 1):
        for name, (target, log) in TABLES.items():
            X, start = shuffled(tables[name], rows, seed), time.process_time()
            y = X.pop(target)
            verdicts = gv.compare(X, y, model=model, log_target=log, n_jobs=1).verdicts
            wins[name] += any(verdict.helped for verdict in verdicts)
            leads = ", ".join(f"{one.gain:+.1%}{' WIN' * one.helped} ({one.features})" for one in verdicts)
            print(f"{name:<22} {model} seed {seed}, {time.process_time() - start:.0f} s: {leads}", flush=True)
    for name, count in wins.items():
        print(f"{name:<22} {count} false wins in {last - first + 1} runs (target: at most 1 in 20)")


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))
