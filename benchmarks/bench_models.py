"""GeoRegressor and GeoClassifier: errors, coverage and speed.

Each part takes a minute or two. Run some with `python -m benchmarks.bench_models miami speed`.
"""

import sys
import time
import warnings
from functools import partial

import geopandas
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import geovane as gv
from benchmarks.harness import best_time, clustered, data_file, in_new_process
from geovane.validation.cross_validation import fit_and_predict, out_of_fold

MIAMI = "LATITUDE LONGITUDE LND_SQFOOT TOT_LVG_AREA SPEC_FEAT_VAL age structure_quality month_sold".split()
KING = (
    "lat long bedrooms bathrooms sqft_living sqft_lot floors waterfront view condition grade yr_built".split()
)
RANDOM, BLOCKS = KFold(5, shuffle=True, random_state=0), gv.SpatialKFold(5, "2 km")


def read(name, target, columns=None):
    table = pd.read_csv(data_file(name))
    return table[columns] if columns else table.drop(columns=target), table[target].to_numpy()


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def regress(model, X, y, splits, scale):
    """The tested rows, our error on a `scale`, and a line with the 90% intervals' coverage and score."""

    def work(train, test):
        return model.fit(X.iloc[train], y[train]).predict_table(X.iloc[test]).to_numpy(float)

    result = out_of_fold(work, splits, len(X))
    table, truth = result.predictions[result.tested], scale(y[result.tested])
    middle, low, high = scale(table[:, :3]).T
    outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    line = (
        f"RMSE {rmse(middle - truth):.4f}, coverage {np.mean(outside == 0):.1%}, "
        f"interval score {np.mean(high - low + 20 * outside):.3f}, applicable {table[:, 3].mean():.0%}"
    )
    return result.tested, rmse(middle - truth), line


def peer(model, X, y, splits, classes=None):
    """A peer's held-out predictions from the raw columns, with dates as numbers and text as categories."""
    dates = {name: pd.to_datetime(X[name]).astype("int64") for name in X if name.lower().startswith("date")}
    X = X.assign(**dates).apply(
        lambda column: column if column.dtype.kind in "if" else column.astype("category")
    )
    return out_of_fold(fit_and_predict(model, X, y, classes), splits, len(X)).predictions


def lightgbm(classes=False):
    from lightgbm import LGBMClassifier, LGBMRegressor

    settings = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.6, "verbose": -1, "n_jobs": 1}
    if classes:
        return LGBMClassifier(n_estimators=200, learning_rate=0.03, **settings)
    return LGBMRegressor(n_estimators=400, learning_rate=0.04, **settings)


def years(dates, tested):
    year = pd.to_datetime(dates).dt.year
    return [(np.flatnonzero(year < one), np.flatnonzero(year == one)) for one in tested]


def sales(name, X, y, cv, targets):
    print(f"{name}: {regress(gv.GeoRegressor(), X, y, list(cv.split(X)), np.log10)[2]} (targets {targets})")


def miami(cv=RANDOM, name="Miami", targets="0.0565, 87-93%, 0.235"):
    sales(name, *read("points/miami-housing.csv", "SALE_PRC", MIAMI), cv, targets)


def king(cv=RANDOM, name="King County", targets="0.0671, 87-93%, 0.285"):
    sales(name, *read("points/kc_house_data.csv", "price", KING), cv, targets)


def miami_blocks():
    miami(BLOCKS, "Miami, 2 km blocks", "87-93%")


def king_blocks():
    king(BLOCKS, "King County, 2 km blocks", "87-93%")


def singapore(forward=False):
    X, y = read("points/singapore_resales.csv", "resale_price")
    splits = years(X.date, (2021, 2022, 2023)) if forward else list(RANDOM.split(X))
    tested, ours, line = regress(gv.GeoRegressor(time="date" if forward else None), X, y, splits, np.log)
    theirs = rmse((peer(lightgbm(), X, np.log(y), splits) - np.log(y))[tested])
    target = "targets 0.071, 85%" if forward else "target 0.985"
    print(
        f"Singapore{', year ahead' * forward}: {line}; LightGBM {theirs:.4f}, "
        f"ratio {ours / theirs:.3f} ({target})"
    )


def singapore_ahead():
    singapore(forward=True)


def classify(name, model, X, y, splits, target):
    classes = np.unique(y)
    ours = out_of_fold(fit_and_predict(model, X, y, classes), splits, len(X))
    both = ours.predictions, peer(lightgbm(classes=True), X, y, splits, classes)
    our, their = (log_loss(y[ours.tested], chances[ours.tested]) for chances in both)
    print(f"{name}: log loss {our:.4f}; LightGBM {their:.4f}, ratio {our / their:.3f} (target {target})")


def west_nile():
    X, y = read("points/west_nile.csv", "WnvPresent")
    classify("West Nile", gv.GeoClassifier(), X, y, list(RANDOM.split(X)), "0.99")
    later = years(X.Date, (2009, 2011, 2013))
    classify("West Nile, year ahead", gv.GeoClassifier(time="Date"), X, y, later, "a log loss of 0.185")


def pumps():
    X, y = read("points/tanzania_pumps.csv", "status_group")
    classify("Pumps", gv.GeoClassifier(), X, y, list(RANDOM.split(X)), "0.975")


def small():
    soil, grid = (
        geopandas.read_file(data_file("mapping/meuse.gpkg")),
        gv.read_raster(data_file("mapping/meuse_grid.tif")),
    )
    bands = gv.RasterEncoder(grid).set_output(transform="pandas").fit_transform(soil)
    plots, richness = read("mapping/splot.csv", "Species_richness")
    for name, model, X, raw, y in [
        (
            "Meuse",
            gv.GeoRegressor(grid),
            soil[["geometry"]],
            bands.join(soil.get_coordinates()),
            soil.zinc.to_numpy(),
        ),
        ("sPlot", gv.GeoRegressor(), plots.iloc[:, 4:], plots.iloc[:, 4:], richness),
    ]:
        splits = list(RANDOM.split(X))
        _, ours, line = regress(model, X, y, splits, np.log)
        theirs = rmse(
            peer(RandomForestRegressor(200, max_features=1 / 3, random_state=0), raw, np.log(y), splits)
            - np.log(y)
        )
        print(f"{name}: {line}; forest {theirs:.4f}, ratio {ours / theirs:.3f} (targets 1, 85%)")


def speed():
    X, y = read("points/kc_house_data.csv", "price", KING)
    gv.GeoRegressor().fit(X[:30], y[:30]).predict_table(X[30:60])
    model, seconds = best_time(lambda: gv.GeoRegressor().fit(X[1:], y[1:]))
    print(f"King County: fitted in {seconds:.1f} s (target 15)")
    for call in model.predict_interval, model.predict_table:
        seconds = best_time(partial(call, X[:1]), most=200)[1]
        print(f"One row's {call.__name__}: {seconds * 1e3:.2f} ms (target 3)")


def made_up_sales(n):
    rng, X = np.random.default_rng(0), clustered(n)
    X = X.assign(area=rng.lognormal(4.5, 0.4, n), age=rng.uniform(0, 90, n), rooms=rng.integers(1, 7, n))
    place = np.sin(X.lon * 90) * np.cos(X.lat * 130) / 3
    return X, X.area**0.8 * np.exp(8 + place - X.age / 300 + rng.normal(0, 0.1, n))


def fit_a_million():
    X, y = made_up_sales(1_010_000)
    start = time.perf_counter()
    model = gv.GeoRegressor().fit(X[10_000:], y[10_000:])
    seconds, (middle, low, high, _), truth = (
        time.perf_counter() - start,
        model.predict_table(X[:10_000]).T.to_numpy(float),
        y[:10_000],
    )
    print(
        f"A million rows: fitted in {seconds:.0f} s (target 120), "
        f"RMSE {rmse(np.log(middle / truth)):.4f} over noise of 0.1, "
        f"coverage {np.mean((low <= truth) & (truth <= high)):.1%}"
    )


def million():
    print(
        f"Its peak: {in_new_process('-m', 'benchmarks.bench_models', 'fit_a_million')[1]:.1f} GB (target 4)"
    )


def applicability():
    from scipy.spatial import cKDTree

    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 10))
    known, new = (
        rng.normal(size=(n, 4)) @ mixing + rng.normal(0, 0.1, (n, 10)) for n in (1_000_000, 1_000_000)
    )
    area, fit = best_time(lambda: gv.Applicability().fit(known), most=1)
    inside, ours = best_time(lambda: area.applicable(new), most=1)
    space = area.space_
    tree, some = cKDTree(space.points), (new[:20_000] - space.centre) * space.scale
    distances, theirs = best_time(lambda: tree.query(some, workers=-1)[0], most=1)
    np.testing.assert_array_equal(inside[:20_000], distances <= area.threshold_)
    print(
        f"Applicability, a million rows of 10 features: fitted in {fit:.1f} s; "
        f"a million more in {ours:.1f} s, {50 * theirs / ours:.0f}x cKDTree"
    )


PARTS = [miami, miami_blocks, king, king_blocks, singapore, singapore_ahead, west_nile, pumps, small]
PARTS += [speed, million, applicability]


def main(names=()):
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    known = {part.__name__: part for part in (*PARTS, fit_a_million)}
    if unknown := set(names) - set(known):
        sys.exit(f"No part is named {', '.join(sorted(unknown))}. Choose from {', '.join(known)}.")
    for part in [known[name] for name in names] or PARTS:
        part()
        sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1:])
