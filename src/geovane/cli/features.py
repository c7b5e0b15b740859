"""From `--features` and `--layer` to encoders and layers."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import geovane
from geovane._core.catalogue import public_classes
from geovane._core.errors import suggest
from geovane.batch import LayerFile
from geovane.io.rasters import is_raster
from geovane.layers.raster import Raster

_WORDS = {"true": True, "false": False, "none": None}
# These hold names from the user's data, which stay text even if they look like numbers.
_NAMES = {"columns", "covariates", "groups", "time", "location"}
_NAMES |= {"classes", "values", "names", "keys", "layer", "sheet", "encoding"}
_LISTS = ("columns", "covariates", "keys", "stats", "normalize")
_TABLE_OPTIONS = ("location", "crs", "encoding", "sheet", "separator", "decimal")
_NEXT_PARAMETER = re.compile(r"[,:;]\s*(?=[A-Za-z][\w-]*=)")


def parse(spec: str) -> tuple[str, dict[str, Any]]:
    """A name and its parameters. A value with commas is a list.

    >>> parse("density:radius=500,2km,kernel=gaussian")
    ('density', {'radius': [500, '2km'], 'kernel': 'gaussian'})
    """
    name, *settings = _NEXT_PARAMETER.split(spec)
    parameters = {}
    for key, _, text in (setting.partition("=") for setting in settings):
        key = key.replace("-", "_")
        if key in parameters:
            raise ValueError(f"{spec!r} sets {key} twice. For several values, write {key}=A,B.")
        items = [item.strip(" '\"") for item in text.strip().strip("[]()").split(",") if item.strip()]
        found = items if key in _NAMES else [_literal(item) for item in items]
        parameters[key] = found[0] if len(found) == 1 and key not in _LISTS else found
    return name.strip(), parameters


def layer_paths(specs: Sequence[str] | None) -> list[Path]:
    return [Path(parse(spec)[0]) for spec in specs or ()]


class _LayerOption(LayerFile):
    """A `--layer`, whose errors speak of its own parameters: the shared options describe the table."""

    def read(self) -> Any:
        def setting(found: re.Match[str]) -> str:
            return f"--layer {self.path}:{found[1]}={','.join(filter(None, found.groups()[1:])) or '...'}"

        try:
            return super().read()
        except ValueError as error:
            keyword = rf"\b({'|'.join(_TABLE_OPTIONS)}|classes|values|names|categorical)="
            keyword += r"(?:'([^']*)'|\('(\w+)', '(\w+)'\)|(True|False))?"
            raise ValueError(re.sub(keyword, setting, str(error))) from None


class _References(LayerFile):
    """A file of reference points."""

    def read(self) -> Any:
        return geovane.read_table(self.path, **self.options).geometry


def layer_files(specs: Sequence[str] | None) -> list[LayerFile]:
    """Each `--layer`, checked but not yet read."""
    files: list[LayerFile] = [_LayerOption(path, **options) for path, options in map(parse, specs or ())]
    for file in files:
        _, *known = inspect.signature(file.reader).parameters
        if known[-1:] == ["options"]:
            known[-1:] = _TABLE_OPTIONS
        _check_parameters(f"--layer {file.path}", file.options, known)
    return files


def read_layers(specs: Sequence[str] | None) -> list[Any]:
    """A layer for each `--layer`."""
    return [file.read() for file in layer_files(specs)]


def build_encoders(
    specs: Sequence[str] | None, layers: Sequence[Any] = (), *, read: bool = True, **shared: Any
) -> dict[str, Any]:
    """An encoder for each `--features`, under a name of its own; one for each layer if it takes a layer.

    Each gets those of the `shared` parameters that it takes: `location`, `crs`, `time` and so on.
    Unless `read`, files that its parameters name are left for `batch.encode` to read.
    """
    encoders: dict[str, Any] = {}
    rasters = [
        one
        for one in layers
        if isinstance(one, Raster) or (isinstance(one, LayerFile) and is_raster(one.path))
    ]
    # For each parameter that takes layers, its value in each of the encoders to make.
    choices: dict[str, list[Any]] = {
        "raster": rasters,
        "layer": [one for one in layers if one not in rasters],
        "layers": [tuple(layers)],
    }
    unused: set[str | None] = {key for key in ("raster", "layer") if choices[key]}
    for name, parameters in map(parse, specs or ()):
        kind = _encoder_class(name)
        takes = inspect.signature(kind).parameters
        _check_parameters(name, parameters, [key for key in takes if key not in choices])
        if isinstance(references := parameters.get("references"), str) and Path(references).suffix:
            file = _References(references, crs=shared.get("crs"))
            parameters["references"] = file.read() if read else file
        parameters = {key: value for key, value in shared.items() if key in takes} | parameters
        slot = next((key for key in choices if key in takes), None)
        if slot and not choices[slot]:
            example = "terrain.tif" if slot == "raster" else "city.osm.pbf"
            raise ValueError(f"--features {name} needs a {slot}. Add one, as in --layer {example}.")
        unused -= set(choices) if slot == "layers" else {slot}
        for given in [{slot: value} for value in choices[slot]] if slot else [{}]:
            encoders[_unused(name, encoders)] = kind(**given, **parameters)
    if encoders and unused:
        what, fits = ("rasters", "raster") if "raster" in unused else ("objects", "nearby, gscm")
        raise ValueError(
            f"None of these features uses --layer's {what}. Add --features {fits} or vectorizer."
        )
    return encoders


def encoder_classes(like: str = "") -> Iterator[Any]:
    """The encoders that `--features` can name, each imported when its turn comes."""
    return (kind for kind in public_classes(like) if "short_name" in vars(kind))


def _encoder_class(name: str) -> Any:
    bare, colon, rest = name.partition(":")
    if colon:
        raise ValueError(f"Write a parameter's name before its value, as in {bare}:NAME={rest or 'VALUE'}.")
    key = name.lower().replace("_", "-").replace("neighbours", "neighbors")
    for kind in encoder_classes(like=key):
        if kind.short_name == key:
            return kind
    known = sorted(kind.short_name for kind in encoder_classes())
    raise ValueError(f"--features {name} is not known. {suggest(name, known)}")


def _check_parameters(owner: str, given: dict[str, Any], known: list[str]) -> None:
    for key in given:
        if key not in known:
            raise ValueError(f"{owner} has no parameter {key!r}. {suggest(key, known)}")


def _literal(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def _unused(name: str, taken: dict[str, Any]) -> str:
    name = name.lower().replace("-", "_")
    return next(one for one in (name, *(f"{name}{n + 2}" for n in range(len(taken)))) if one not in taken)
