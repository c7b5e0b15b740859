"""Does GeoVectorizer at its defaults give LightGBM a lower error than the raw columns do?

Both sides get the same columns: on the raw side, text as LightGBM's native categories and dates as numbers.
Errors are pooled over the folds: the RMSE of an amount, or the log loss of classes.
`python -m benchmarks.bench_accuracy houses` runs one of `PARTS`.
"""

import sys
import time
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import geovane as gv
from benchmarks.harness import data_file

MIAMI = "LATITUDE LONGITUDE LND_SQFOOT TOT_LVG_AREA SPEC_FEAT_VAL age structure_quality month_sold".split()
KING = (
    "lat long bedrooms bathrooms sqft_living sqft_lot floors waterfront view condition grade yr_built".split()
)
RANDOM, BLOCKS = KFold(5, shuffle=True, random_state=0), gv.SpatialKFold(5, "2 km")
TREES = {"n_estimators": 200, "learning_rate": 0.05, "colsample_bytree": 0.6, "verbose": -1}
HARMLESS = 1.01


def read(name, target, scale=None, columns=None):
    table = pd.read_csv(name if isinstance(name, Path) else data_file(f"points/{name}.csv"))
    y = table.pop(target).to_numpy()
    return table[columns or table.columns], scale(y) if scale else y


def native(X):
    """The raw table as LightGBM takes it."""
    texts = X.select_dtypes(exclude="number")
    return X.assign(
        **{
            name: pd.to_datetime(column).astype("int64")
            if "date" in name.lower()
            else column.astype("category")
            for name, column in texts.items()
        }
    )


def later_years(dates, years):
    year = pd.to_datetime(dates).dt.year
    return [(np.flatnonzero(year < one), np.flatnonzero(year == one)) for one in years]


def report(name, X, y, folds, target=None, **settings):
    """Print the errors of trees on raw columns and on ours, their ratio, and a linear model's on ours."""
    amounts, raw = y.dtype.kind == "f", native(X)
    trees = (LGBMRegressor if amounts else LGBMClassifier)(**TREES)
    linear = make_pipeline(StandardScaler(), Ridge() if amounts else LogisticRegression(max_iter=300))
    predictions, truth = {}, []
    for train, test in folds.split(X) if hasattr(folds, "split") else folds:
        vectorizer = gv.GeoVectorizer(**settings)
        ours = vectorizer.fit_transform(X.iloc[train], y[train]), vectorizer.transform(X.iloc[test])
        sides = {
            "raw": (trees, raw.iloc[train], raw.iloc[test]),
            "ours": (trees, *ours),
            "linear": (linear, *ours),
        }
        for side, (model, known, new) in (
            sides | ({} if amounts else {"constant": (DummyClassifier(), *ours)})
        ).items():
            model.fit(known, y[train])
            predictions.setdefault(side, []).append(
                model.predict(new) if amounts else model.predict_proba(new)
            )
        truth.append(y[test])
    score = rmse if amounts else log_loss
    errors = {
        side: score(np.concatenate(truth), np.concatenate(parts)) for side, parts in predictions.items()
    }
    ratio = errors["ours"] / errors["raw"]
    verdict = f"(target {target:g}{'' if ratio <= target else ', MISSED'})" if target else ""
    scores = (f"{side} {error:.4f}" for side, error in errors.items())
    print(f"{name:<32}", *scores, f"ours/raw {ratio:.3f} {verdict}", sep="  ", flush=True)


def rmse(truth, predicted):
    return np.sqrt(np.mean((truth - predicted) ** 2))


def tables():
    """Tables on which location has little to add, or the other columns much."""
    report("Singapore", *read("singapore_resales", "resale_price", np.log), RANDOM, HARMLESS)
    report("Malta's listings", *read("malta_airbnb", "price", np.log), RANDOM, HARMLESS)
    report("Tanzania", *read("tanzania_pumps", "status_group"), RANDOM, HARMLESS)
    X, y = read("west_nile", "WnvPresent")
    report("West Nile", X, y, RANDOM, HARMLESS)
    report("West Nile, 2 km blocks", X, y, BLOCKS)


def future():
    """Each year from all earlier ones."""
    X, y = read("west_nile", "WnvPresent")
    years = later_years(X["Date"], (2009, 2011, 2013))
    report("West Nile, later years", X, y, years, HARMLESS)
    report("West Nile, later years, time=", X, y, years, HARMLESS, time="Date")
    X, y = read("singapore_resales", "resale_price", np.log)
    years = later_years(X["date"], (2021, 2022, 2023))
    report("Singapore, later years", X, y, years)
    report("Singapore, later years, time=", X, y, years, time="date")


def houses():
    ames = read(Path(__file__).parents[1] / "examples" / "ames.csv", "Sale_Price", np.log10)
    report("Ames", *ames, RANDOM)
    report("Ames, 500 m blocks", *ames, gv.SpatialKFold(5, "500 m"))
    miami, king = (
        read("miami-housing", "SALE_PRC", np.log10, MIAMI),
        read("kc_house_data", "price", np.log10, KING),
    )
    for name, table in [("Miami", miami), ("King County", king)]:
        report(name, *table, RANDOM)
        report(f"{name}, 2 km blocks", *table, BLOCKS)
    noise = np.random.default_rng(0).normal(size=len(miami[1]))
    report("Miami, noise target", miami[0], noise, RANDOM, HARMLESS)


def soil():
    """A random forest on 155 samples, with a raster's bands as its columns."""
    samples, grid = (
        geopandas.read_file(data_file("mapping/meuse.gpkg")),
        gv.read_raster(data_file("mapping/meuse_grid.tif")),
    )
    places, y = samples[["geometry"]], np.log(samples["zinc"].to_numpy())
    encoders = {"bands": gv.RasterEncoder(grid), "ours": gv.GeoVectorizer(grid)}
    errors = {}
    for side, encoder in encoders.items():
        model, squares = make_pipeline(encoder, RandomForestRegressor(random_state=0)), []
        for seed in range(3):
            for train, test in KFold(5, shuffle=True, random_state=seed).split(places):
                squares.extend(
                    (model.fit(places.iloc[train], y[train]).predict(places.iloc[test]) - y[test]) ** 2
                )
        errors[side] = np.sqrt(np.mean(squares))
    print(f"{'Meuse, forest':<32}", *(f"{side} {error:.4f}" for side, error in errors.items()), sep="  ")


def gpboost_predictions(known, y, new):
    """Boosted trees with a Gaussian process under Vecchia's approximation.

    The covariance is fitted once, under a linear trend. Fitting it at each round, as is the default, takes
    about a hundred times as long.
    """
    import gpboost

    def kilometres(table):
        return table[["LONGITUDE", "LATITUDE"]].to_numpy() * [100.3, 110.8]

    options = {"cov_function": "exponential", "gp_approx": "vecchia", "num_parallel_threads": 1}
    linear, process = (gpboost.GPModel(gp_coords=kilometres(known), **options) for _ in range(2))
    linear.fit(y, np.column_stack([np.ones(len(y)), np.log1p(known.iloc[:, 2:])]))
    covariance = np.ravel(linear.get_cov_pars(format_pandas=False))
    process.set_optim_params({"init_cov_pars": covariance})
    # Its gradients are divided by the nugget.
    settings = {"learning_rate": 0.04 * covariance[0], "max_depth": 6, "verbose": -1, "num_threads": 1}
    booster = gpboost.train(
        settings, gpboost.Dataset(known, y), 400, gp_model=process, train_gp_model_cov_pars=False
    )
    return booster.predict(new, gp_coords_pred=kilometres(new), pred_latent=False)["response_mean"]


def gaussian_process():
    def ours(known, y, new):
        return (
            make_pipeline(gv.GeoVectorizer(n_jobs=1), LGBMRegressor(**TREES, n_jobs=1))
            .fit(known, y)
            .predict(new)
        )

    X, y = read("miami-housing", "SALE_PRC", np.log10, MIAMI)
    train, test = next(RANDOM.split(X))
    seconds = []
    ours(X[:500], y[:500], X[:5])
    for name, predict in [("ours + trees", ours), ("GPBoost", gpboost_predictions)]:
        with threadpool_limits(1):
            start = time.perf_counter()
            error = rmse(y[test], predict(X.iloc[train], y[train], X.iloc[test]))
        seconds.append(time.perf_counter() - start)
        print(f"Miami, first fold, one thread: {name} {error:.4f} in {seconds[-1]:.1f} s", flush=True)
    print(f"{seconds[1] / seconds[0]:.1f}x (target 10x)")


PARTS = {part.__name__: part for part in (tables, future, houses, soil, gaussian_process)}


def main(parts=PARTS):
    # The tables have rows with no location, and blocks have categories of their own.
    with warnings.catch_warnings(action="ignore", category=gv.GeovaneWarning):
        for part in parts:
            PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
