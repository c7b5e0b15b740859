"""From Python values to the manifest's JSON and a set of arrays."""

import dataclasses
import math
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any

import geopandas
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyproj
import shapely

from geovane.models.tree_models import as_storable
from geovane.store.archive import PLAIN_KINDS
from geovane.store.kinds import kind_of
from geovane.store.objects import check_comes_back, take_apart


class Packer:
    """Packs one object. What several of its parts share, such as a layer, is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.shared: list[Any] = []  # Each entry refers only to earlier ones.
        self._seen: dict[int, tuple[int, Any]] = {}

    def pack(self, value: Any, where: str) -> Any:
        """`where` names the value for an error message."""
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if type(value) is list:
            return [self.pack(item, where) for item in value]
        if type(value) in (tuple, set, frozenset):
            items = list(value) if isinstance(value, tuple) else sorted(value, key=repr)
            return {type(value).__name__: self.pack(items, where)}
        if type(value) is dict:
            return {"dict": [self.pack([key, item], where) for key, item in value.items()]}
        if type(value) in (slice, range):
            return {type(value).__name__: self.pack([value.start, value.stop, value.step], where)}
        if hasattr(type(value), "collected"):  # Fitted state that a cluster holds.
            return self.pack(value.collected, where)
        if isinstance(value, np.ndarray) or (dataclasses.is_dataclass(value) and kind_of(type(value))):
            return self._share(value, where)
        return self._object(value, where) if kind_of(type(value)) else self._other(value, where)

    def _share(self, value: Any, where: str) -> Any:
        if id(value) not in self._seen:
            self.shared.append((self._array if isinstance(value, np.ndarray) else self._object)(value, where))
            self._seen[id(value)] = len(self.shared) - 1, value  # Holding the value keeps its id its own.
        return {"shared": self._seen[id(value)][0]}

    def _object(self, value: Any, where: str) -> Any:
        value = as_storable(value)
        owner, apart = type(value).__name__, take_apart(value)
        check_comes_back(value, apart)
        parts = {
            part: {name: self.pack(item, f"{owner}.{name}") for name, item in items.items()}
            for part, items in apart.items()
        }
        kind, version = kind_of(type(value)) or (None, None)
        return {"object": {"kind": kind, "version": version, **parts}}

    def _array(self, array: np.ndarray, where: str) -> Any:
        if array.dtype.kind in PLAIN_KINDS:
            name = f"arrays/{len(self.arrays)}.npy"
            self.arrays[name] = array
            return {"array": {"file": name, "dtype": array.dtype.str, "shape": list(array.shape)}}
        if array.dtype.kind not in "OT":
            raise _refusal(array.dtype, where)
        items, shape = array.astype(object).ravel(), list(array.shape)
        if shapely.is_geometry(items).any() and shapely.is_valid_input(items).all():
            blobs = [blob or b"" for blob in shapely.to_wkb(items, flavor="iso")]
            return {"geometries": {"shape": shape, **self._blobs(blobs, where)}}
        if len(items) > 1000 and all(type(item) is str for item in items):
            blobs = [item.encode(errors="surrogatepass") for item in items]
            return {"texts": {"shape": shape, **self._blobs(blobs, where)}}
        return {"items": {"shape": shape, "values": self.pack(items.tolist(), where)}}

    def _blobs(self, blobs: list[bytes], where: str) -> dict[str, Any]:
        data, lengths = np.frombuffer(b"".join(blobs), np.uint8), np.fromiter(map(len, blobs), np.int64)
        return {"bytes": self._array(data, where), "lengths": self._array(lengths, where)}

    def _other(self, value: Any, where: str) -> Any:
        """Values of other libraries that are data, as parameters may be."""
        if isinstance(value, np.str_ | PurePath):
            return str(value)
        if isinstance(value, timedelta | np.timedelta64):  # Every duration can be given as text too.
            return str(pd.Timedelta(value))
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return {"scalar": [value.dtype.name, self.pack(value.item(), where)]}
        if isinstance(value, np.dtype) and value.kind in f"{PLAIN_KINDS}O":
            return {"dtype": value.str}
        if isinstance(value, date | np.datetime64):
            return {"date" if type(value) is date else "time": str(value)}
        if isinstance(value, pyproj.CRS):
            return {"crs": value.srs}
        if isinstance(value, shapely.Geometry):
            return {"geometry": shapely.to_wkb(value, hex=True, flavor="iso")}
        if isinstance(value, np.random.RandomState):
            return {"random-state": self.pack(list(value.get_state()), where)}
        if isinstance(value, pd.Index):
            return self.pack(value.tolist(), where)
        if isinstance(value, pd.Series) and isinstance(value.array, geopandas.array.GeometryArray):
            return {"geoseries": self.pack([np.asarray(value), value.array.crs, value.name], where)}
        if isinstance(value, pd.Series):
            return self.pack(
                value.to_numpy(na_value=None) if value.dtype.kind == "O" else value.to_numpy(), where
            )
        if isinstance(frame := nw.from_native(value, eager_only=True, pass_through=True), nw.DataFrame):
            active = value.active_geometry_name if isinstance(value, geopandas.GeoDataFrame) else None
            return {"table": self.pack([dict(frame.to_pandas().items()), active], where)}
        raise _refusal(value, where)


def _refusal(value: Any, where: str) -> TypeError:
    if hasattr(value, "fit"):
        way_out = (
            "Save the geovane steps alone, as in save(pipeline[:-1], path), and that model in its own "
            "library's format; or use one of scikit-learn's linear or tree models."
        )
    else:
        way_out = "Use plain values there, such as numbers, text and lists."
    library = type(value).__module__.partition(".")[0]
    return TypeError(
        f"Can't save the {type(value).__name__} ({library}) in {where}: a geovane file holds only data. "
        f"{way_out} For a file that only you will open, joblib.dump saves anything."
    )
