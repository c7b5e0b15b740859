"""The time and memory of `geovane evaluate`, from the file to the verdict."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import clustered, data_file


def evaluate(name, path, target, seconds, *options):
    """Memory is the most that the command and its workers held together."""
    command = [
        sys.executable,
        "-m",
        "geovane",
        "evaluate",
        path,
        "--target",
        target,
        "--log-target",
        *options,
    ]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(True)]))
            time.sleep(0.25)
        verdict = process.stdout.read().splitlines()[-1]
    if name:
        print(f"{name}: {time.perf_counter() - start:.0f} s (target {seconds} s), {peak / 1e9:.1f} GB")
        print(f"  {verdict}")


def sales(n):
    rng, table = np.random.default_rng(0), clustered(n)
    days, kind = rng.integers(0, 2000, n), rng.integers(0, 8, n)
    table["sold"], table["kind"] = (
        pd.Timestamp("2019-01-01") + pd.to_timedelta(days, "D"),
        np.array([*"abcdefgh"])[kind],
    )
    table["area"], table["rooms"], table["built"] = (
        rng.lognormal(4.4, 0.4, n),
        rng.integers(1, 7, n),
        rng.integers(1900, 2020, n),
    )
    place = sum(np.sin(table["lat"] * scale) * np.cos(table["lon"] * scale) for scale in (20, 150, 900)) / 5
    return table.assign(
        price=table["area"] * np.exp(8 + place + kind / 20 + days / 8000 + rng.normal(0, 0.12, n))
    )


def main(*wanted):
    houses = data_file("points/kc_house_data.csv")
    evaluate(
        "", houses, "price", 0, "--model", "ridge", "--max-rows", "500", "--folds", "2", "--jobs", "1"
    )  # Compiles.
    if "million" not in wanted:
        evaluate("King County", houses, "price", 30)
    if "county" not in wanted:
        with tempfile.TemporaryDirectory() as folder:
            sales(1_000_000).to_parquet(path := Path(folder, "sales.parquet"))
            evaluate("A million rows", path, "price", 120)


if __name__ == "__main__":
    main(*sys.argv[1:])
