"""KrigingEncoder alone: its errors and the coverage of its 95% intervals, its seams, and the cost of time."""

import time

import geopandas
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold

import geovane as gv
from benchmarks.bench_accuracy import KING, MIAMI
from benchmarks.harness import best_time, clustered, data_file

FLATS = ["flat_type", "storey", "floor_area_sqm", "flat_model", "lease_commence_date"]


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def report(name, encoder, X, y, splits, target=""):
    errors, variances, start = [], [], time.perf_counter()
    for train, test in splits:
        features = encoder.fit(X.iloc[train], y[train]).transform(X.iloc[test])
        errors.append(features[:, 0] - y[test])
        variances.append(features[:, 1])
    errors, seconds = np.concatenate(errors), time.perf_counter() - start
    covered = np.mean(errors**2 < 1.96**2 * np.concatenate(variances))
    print(f"{name:<40} RMSE {rmse(errors):.4f}  covers {covered:.1%}  {seconds:.1f} s  {target}", flush=True)


def heaton():
    for name, target in (("satellite", "(target 1.53, 93 to 97%, 5 s)"), ("simulated", "")):
        cells = pd.read_parquet(data_file(f"mapping/heaton_{name}.parquet")).dropna(subset="TrueTemp")
        split = np.flatnonzero(cells["MaskTemp"].notna()), np.flatnonzero(cells["MaskTemp"].isna())
        X, y = cells[["Lon", "Lat"]], cells["TrueTemp"].to_numpy()
        report(f"Heaton, {name}", gv.KrigingEncoder(), X, y, [split], target)


def meuse():
    samples, columns = geopandas.read_file(data_file("mapping/meuse.gpkg")), ["elev", "dist", "ffreq", "soil"]
    y = np.log(samples["zinc"].to_numpy())
    splits = [split for seed in range(3) for split in KFold(10, shuffle=True, random_state=seed).split(y)]
    raw = np.column_stack([samples[columns].astype(float), samples.get_coordinates()])
    forest = RandomForestRegressor(200, max_features=1 / 3, random_state=0)
    errors = [forest.fit(raw[train], y[train]).predict(raw[test]) - y[test] for train, test in splits]
    peer = f"(a forest on the same columns: {rmse(np.concatenate(errors)):.4f})"
    report("Meuse, ln zinc", gv.KrigingEncoder(), samples, y, splits)
    report("Meuse, with covariates", gv.KrigingEncoder(columns), samples, y, splits, peer)


def singapore():
    flats = pd.read_csv(data_file("points/singapore_resales.csv"), parse_dates=["date"])
    y, years = np.log(flats["resale_price"].to_numpy()), flats["date"].dt.year
    splits = [(np.flatnonzero(years < year), np.flatnonzero(years == year)) for year in (2021, 2022, 2023)]
    report("Singapore, next year, without time", gv.KrigingEncoder(FLATS), flats, y, splits)
    report("Singapore, next year", gv.KrigingEncoder(FLATS, time="date"), flats, y, splits, "(target 0.071)")


def house_prices():
    for name, file, columns, price in (
        ("Miami", "miami-housing", MIAMI, "SALE_PRC"),
        ("King County", "kc_house_data", KING, "price"),
    ):
        table = pd.read_csv(data_file(f"points/{file}.csv"))
        X, y, encoder = table[columns], np.log10(table[price].to_numpy()), gv.KrigingEncoder(columns[2:])
        report(name, encoder, X, y, KFold(5, shuffle=True, random_state=0).split(X))
        report(f"{name}, 2 km blocks", encoder, X, y, gv.SpatialKFold(5, "2 km").split(X))


def seams():
    plots = pd.read_csv(data_file("mapping/splot.csv"))
    encoder, steps = gv.KrigingEncoder().fit(plots[["lon", "lat"]], plots["Species_richness"]), []
    for lat in range(-45, 10, 5):
        line = pd.DataFrame({"lon": np.arange(-75, -45, 0.0005), "lat": float(lat)})
        far = encoder.neighbors(line, 1)[1][1:, 0] > 100_000
        steps.append(np.abs(np.diff(encoder.transform(line)[:, 0]))[far].max())
    print(f"sPlot: the greatest step in 55 m, over 100 km from any plot, is {max(steps):.2f} species")


def cost_of_time():
    for n in (10_000, 100_000, 1_000_000):
        rng = np.random.default_rng(0)
        X = clustered(n).assign(day=rng.uniform(0, 1500, n), area=rng.normal(size=n))
        y = np.sin(60 * X["lat"]) + X["area"] + X["day"] / 1000 + rng.normal(size=n)
        row, times = X[:1].assign(day=1600.0), []
        for encoder in (gv.KrigingEncoder("area"), gv.KrigingEncoder("area", time="day")):
            times.append(best_time(lambda: encoder.fit_transform(X, y))[1])  # noqa: B023
        one = best_time(lambda: encoder.transform(row), most=100)[1]  # noqa: B023
        print(
            f"{n:>9,} rows: {times[0]:.2f} s; with time {times[1]:.2f} s, {times[1] / times[0]:.1f}x "
            f"(at most 3x); one row {one * 1e3:.2f} ms",
            flush=True,
        )


def main():
    gv.KrigingEncoder().fit_transform(clustered(500), np.linspace(0, 1, 500))
    for part in (house_prices, heaton, meuse, singapore, seams, cost_of_time):
        part()
