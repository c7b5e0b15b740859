"""From a manifest that can't be trusted back to Python values."""

from collections.abc import Callable
from datetime import date
from itertools import pairwise
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyproj
import shapely

from geovane._core.inputs.nesting import first_too_deep
from geovane.store import kinds
from geovane.store.archive import PLAIN_KINDS, ArchiveReader
from geovane.store.objects import put_together
from geovane.store.upgrades import Retired, bring_up_to_date, is_retired

# Counted as if nothing were shared, so that a short file can't describe an object that takes forever to use.
MAX_VALUES = 20_000_000


class UnknownKindError(ValueError):
    """A kind or a form of value that only a later release knows."""


class Unpacker:
    def __init__(self, archive: ArchiveReader, shared: list[Any]) -> None:
        self._archive = archive
        self._count = 0
        self._shared: list[tuple[Any, int]] = []
        self._forms: dict[str, Callable[[Any], Any]] = {
            "shared": self._refer,
            "object": self._object,
            "array": lambda node: archive.array(node["file"], node["dtype"], node["shape"]),
            "geometries": lambda node: _geometries(self._blobs(node)).reshape(node["shape"]),
            "texts": lambda node: _objects(map(_text, self._blobs(node))).reshape(node["shape"]),
            "items": lambda node: _objects(self.unpack(node["values"])).reshape(node["shape"]),
        }
        for node in shared:
            before = self._count
            self._shared.append((self.unpack(node), self._count - before))

    def unpack(self, node: Any) -> Any:
        self._spend(1)
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((form, content),) = node.items()
        if form in self._forms:
            return self._forms[form](content)
        if form not in _SEQUENCES and form not in _TEXTS:
            raise UnknownKindError(form)
        # Only a list that is spelled out has a length that the file has paid for.
        if not isinstance(content, list if form in _SEQUENCES else str):
            raise ValueError(f"a {form} is malformed")
        return (_SEQUENCES | _TEXTS)[form](self.unpack(content))

    def _spend(self, values: int) -> None:
        self._count += values
        if self._count > MAX_VALUES:
            raise ValueError(f"it describes over {MAX_VALUES:,} values")

    def _refer(self, position: int) -> Any:
        value, size = self._shared[position]
        self._spend(size)
        return value

    def _object(self, node: dict[str, Any]) -> Any:
        kind = node["kind"]
        version, found = node.get("version", 1), kinds.class_of(kind)
        if (version > found[1]) if found else not is_retired(kind):
            raise UnknownKindError(f"{kind}, version {version}" if found else kind)
        parts = {
            part: {name: self.unpack(item) for name, item in items.items()}
            for part, items in node.items()
            if part not in ("kind", "version")
        }
        if not found:
            return Retired(**{name: item for items in parts.values() for name, item in items.items()})
        bring_up_to_date(kind, parts, version, found[1])
        return put_together(found[0], parts)

    def _blobs(self, node: dict[str, Any]) -> list[bytes]:
        data, lengths = (self._forms["array"](node[key]["array"]) for key in ("bytes", "lengths"))
        if (
            lengths.dtype != np.int64
            or lengths.ndim != 1
            or (lengths < 0).any()
            or lengths.sum() != data.nbytes
        ):
            raise ValueError("the lengths of its geometries or texts don't add up")
        whole = data.tobytes()
        return [whole[start:stop] for start, stop in pairwise([0, *np.cumsum(lengths).tolist()])]


def _objects(items: Any) -> np.ndarray:
    return np.fromiter(items, object)


def _text(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")


def _geometries(blobs: list[bytes]) -> np.ndarray:
    if first_too_deep(blobs) is not None:
        raise ValueError("a geometry is nested too deep")
    return shapely.from_wkb(_objects(blob or None for blob in blobs))


def _dtype(name: str) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in f"{PLAIN_KINDS}O" or dtype.itemsize > 2**16:
        raise ValueError(f"{name!r} is not a plain type")
    return dtype


def _range(ends: list[int]) -> range:
    numbers = range(*ends)
    if len(numbers) > MAX_VALUES:
        raise ValueError(f"it describes over {MAX_VALUES:,} values")
    return numbers


def _random_state(state: list[Any]) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):
        raise ValueError("a random state is malformed")
    generator = np.random.RandomState()
    generator.set_state(tuple(state))
    return generator


def _table(parts: list[Any]) -> pd.DataFrame:
    columns, active = parts
    return pd.DataFrame(columns) if active is None else geopandas.GeoDataFrame(columns, geometry=active)


_SEQUENCES: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "slice": lambda ends: slice(*ends),
    "range": _range,
    "scalar": lambda parts: np.array([parts[1]], _dtype(parts[0])).reshape(())[()],
    "random-state": _random_state,
    "geoseries": lambda parts: geopandas.GeoSeries(parts[0], crs=parts[1], name=parts[2]),
    "table": _table,
}
_TEXTS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "dtype": _dtype,
    "date": date.fromisoformat,
    "time": pd.Timestamp,
    "crs": pyproj.CRS,
    "geometry": lambda text: _geometries([bytes.fromhex(text)])[0],
}
