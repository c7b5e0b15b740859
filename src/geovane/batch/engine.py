"""The two jobs: fit encoders on a table and write their features, or apply a fitted model to one."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from geovane import store
from geovane._core.base import GeoEstimator
from geovane._core.composites import MAX_NAMED, members
from geovane._core.errors import holding_counts, warn_counts
from geovane._core.threads import thread_count
from geovane.batch.inputs import LayerFile, TrainingColumns
from geovane.batch.one_machine import OneMachine
from geovane.batch.runner import Progress, Runner
from geovane.io.atomic import AnyPath, atomic_write, check_output
from geovane.layers.binding import with_rasters
from geovane.layers.raster import Raster


class Written(NamedTuple):
    """What a job wrote: the numbers of `rows` and of added `columns`, and the fitted `model` behind them."""

    rows: int
    columns: int
    model: BaseEstimator


def encode(
    encoders: BaseEstimator | Mapping[str, BaseEstimator],
    table: AnyPath,
    output: AnyPath,
    *,
    target: str | None = None,
    target_type: str = "auto",
    columns: Sequence[str] | None = None,
    groups: str | None = None,
    time: str | None = None,
    gap: str | float | None = None,
    save: AnyPath | None = None,
    scheduler: str | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Written:
    """Fit encoders on a file, and write its rows with their features added. This is `geovane encode`.

    No row's features use its own target. Rows whose target is empty are encoded as new rows. An earlier
    output is replaced only once the new one is whole.

    Parameters
    ----------
    encoders : encoder, or dict of encoders by name
        Copies of them are fitted. A `LayerFile` may stand in for any layer. If two would give a feature
        the same name, every feature gets its encoder's name in front.
    table : str or path
        Any file that `read_table` reads. A cluster reads Parquet, also as a folder or at a URL.
    output : str or path
        A `.csv`, `.parquet` or `.gpkg` file, or `.npz` for a sparse matrix. A cluster writes a folder.
    target : str, optional
        The column to predict.
    target_type : {"auto", "regression", "classification"}, default="auto"
    columns : list of str, optional
        The columns that encoders may read beside the location. By default, all but the target.
    groups, time, gap : optional
        For each encoder that takes them, and has none of its own.
    save : str or path, optional
        A file in which to keep the fitted encoders, for `apply`.
    scheduler : str, optional
        The address of a Dask scheduler, or "local" to start a cluster for this job.
    n_jobs : int, optional
        Threads, or the workers of a local cluster. By default, one for each core.
    progress : callable, optional
        Called with what is being done, the rows that are done, and all the rows or None.
    **reading
        `location`, `crs`, `encoding` and so on, as for `read_table`.

    Returns
    -------
    Written
        A named tuple of `rows`, `columns` and the fitted `model`.

    See Also
    --------
    apply : The same features for another file.

    Examples
    --------
    >>> from geovane import DensityEncoder
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "homes.csv").write_text("id,lat,lon\\n007,60.0,10.0\\n008,60.001,10.0\\n")
    >>> encode(DensityEncoder(radius=500), folder / "homes.csv", folder / "features.csv")[:2]
    (2, 1)
    """
    named = dict(encoders) if isinstance(encoders, Mapping) else {type(encoders).__name__: encoders}
    for name, encoder in named.items():
        if target is None and get_tags(encoder).target_tags.required:
            raise ValueError(f"The encoder {name!r} learns from a target. Name its column with target=.")
    layers = [layer for encoder in named.values() for layer in _layer_files(encoder)]
    inputs = [table, *(layer.path for layer in layers)]
    if save and check_output(save, inputs) == Path(output).expanduser().resolve():
        raise ValueError(f"The output and save= both name {save}. Give each a file of its own.")
    progress = progress or _silent
    runner = _runner(scheduler, output, [*inputs, save] if save else inputs, n_jobs, progress, reading)
    for encoder in named.values():
        runner.check_fits(encoder)
    used = TrainingColumns.of(runner.source, target, target_type, columns, groups=groups, time=time)
    settings = used.settings | {"gap": gap, "target_type": target_type, "n_jobs": runner.n_jobs}
    # Both files are whole on disk before either replaces an earlier one.
    with _warning_once(), atomic_write(save) if save else nullcontext() as saved, runner.running():
        progress("Reading layers", 0, None)
        read = {layer: runner.read_layer(layer) for layer in dict.fromkeys(layers)}
        named = {name: _configured(encoder, settings, read) for name, encoder in named.items()}
        runner.fit(named, used)
        model = _as_one_model(named)
        written = Written(*runner.write(model), model)
        if saved:
            store.save(model, saved)
    return written


def apply(
    model: BaseEstimator | AnyPath,
    table: AnyPath,
    output: AnyPath,
    *,
    layers: Sequence[Raster | LayerFile] = (),
    level: float = 0.9,
    scheduler: str | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Written:
    """Write a file's rows with a fitted model's features or predictions added. This is `geovane apply`.

    CSV, Parquet and Arrow are streamed, so they may be larger than memory. The table's locations may have
    other names, another form or another CRS than those that were fitted.

    A model adds `prediction`. `GeoRegressor` also adds `prediction_low` and `prediction_high`, and
    `GeoClassifier` a `probability_{class}` for each class; both add `applicable`.

    Parameters
    ----------
    model : estimator, str or path
        A fitted encoder, model, pipeline or union, or a file from `save`.
    layers : list of Raster or LayerFile, default=()
        The model's rasters, which a saved file doesn't hold.
    level : float, default=0.9
        The share of targets that a `GeoRegressor`'s intervals are to cover.
    table, output, scheduler, n_jobs, progress, **reading
        As for `encode`.

    Returns
    -------
    Written
        A named tuple of `rows`, `columns` and the `model`.

    See Also
    --------
    encode : Fit encoders on a file.

    Examples
    --------
    >>> apply("homes.gvn", "new.csv", "features.parquet")  # doctest: +SKIP
    """
    saved = [model] if isinstance(model, str | os.PathLike) else []
    files = [layer.path for layer in layers if isinstance(layer, LayerFile)]
    runner = _runner(scheduler, output, [table, *saved, *files], n_jobs, progress or _silent, reading)
    if saved:
        model = _load(saved[0], runner.n_jobs)
    model = with_rasters(model, [one.read() if isinstance(one, LayerFile) else one for one in layers])
    with _warning_once(), runner.running():
        return Written(*runner.write(model, level=level), model)


def _runner(
    scheduler: str | None,
    output: AnyPath,
    inputs: list[AnyPath],
    n_jobs: int | None,
    progress: Progress,
    reading: dict[str, Any],
) -> Runner:
    """`inputs` are the table, then any other file that the output must not replace."""
    thread_count(n_jobs)
    if scheduler is None:
        return OneMachine(output, inputs, n_jobs, progress, **reading)
    from geovane.batch.cluster import Cluster

    return Cluster(scheduler, output, inputs, n_jobs, progress, **reading)


def _silent(*_: object) -> None:
    pass


@contextmanager
def _warning_once() -> Iterator[None]:
    """Each encoder counts the same rows again, and again in fitting."""
    with holding_counts() as counts:
        yield
    warn_counts(counts)


def _layer_files(encoder: BaseEstimator) -> list[LayerFile]:
    values = encoder.get_params(deep=False).values()
    items = (item for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    return [item for item in items if isinstance(item, LayerFile)]


def _configured(encoder: BaseEstimator, settings: dict[str, Any], layers: dict[LayerFile, Any]) -> Any:
    """A copy with its layers read, and the job's `settings` in place of the parameters that it left open."""

    def read(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(read, value))
        return layers[value] if isinstance(value, LayerFile) else value

    parameters = {name: read(value) for name, value in encoder.get_params(deep=False).items()}
    for name, value in settings.items():
        if value is not None and name in parameters and parameters[name] in (None, "auto", 0):
            parameters[name] = value
    return type(encoder)(**parameters)


def _as_one_model(encoders: dict[str, Any]) -> Any:
    """The only encoder, or a union of them. Features get their encoder's name in front only if they must."""
    if len(encoders) == 1:
        return next(iter(encoders.values()))
    from sklearn.pipeline import FeatureUnion

    named = (one for one in encoders.values() if getattr(one, "_n_features_out", 0) <= MAX_NAMED)
    counts = Counter(name for encoder in named for name in encoder.get_feature_names_out())
    return FeatureUnion(list(encoders.items()), verbose_feature_names_out=max(counts.values(), default=0) > 1)


def _load(path: AnyPath, n_jobs: int | None) -> Any:
    """A saved model that is ready for new rows, set to use this machine's cores."""
    model = store.load(path)
    if not (hasattr(model, "transform") or hasattr(model, "predict")):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is neither an encoder nor a model.")
    for part in members(model):
        if isinstance(part, GeoEstimator):
            try:
                part._check_fitted()
            except NotFittedError:
                raise ValueError(
                    f"The {type(part).__name__} in {path} was saved before it was fitted."
                ) from None
            part.n_jobs = n_jobs
    return model
