"""Saving fitted estimators and layers as data, so that a file can be opened without trusting its author."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geovane import __version__
from geovane.io.atomic import AnyPath, atomic_write
from geovane.layers.binding import with_rasters
from geovane.layers.layer import Layer
from geovane.layers.raster import Raster
from geovane.store.archive import ArchiveReader, write_archive
from geovane.store.packing import Packer
from geovane.store.summary import summarise
from geovane.store.unpacking import UnknownKindError, Unpacker

FORMAT_VERSION = 2


def save(obj: Any, path: AnyPath) -> None:
    """Write an estimator, a layer, or a pipeline or union of them, to one file that holds only data.

    A fitted file holds the training rows' locations and, where the estimator uses them, their targets.
    Share it only with those who may see the training data.

    Parameters
    ----------
    obj : estimator or Layer
        Fitted or not. scikit-learn's common linear and tree models may be part of it.
    path : str or path
        By custom it ends in `.gvn`. An earlier file is replaced only once the new one is whole.

    Raises
    ------
    TypeError
        If a part of `obj` is code, or another library's model.

    Examples
    --------
    >>> import pandas as pd
    >>> from geovane import DensityEncoder
    >>> homes = pd.DataFrame({"lat": [60.0, 60.001], "lon": [10.0, 10.0]})
    >>> path = getfixture("tmp_path") / "density.gvn"
    >>> save(DensityEncoder(radius=500).fit(homes), path)
    >>> load(path).transform(homes).tolist()
    [[1.0], [1.0]]
    """
    if isinstance(obj, str | Path):
        raise TypeError(f"save takes the object first and the path second, but the object is {obj!r}.")
    packer = Packer()
    packed = packer.pack(obj, "the object to save")
    manifest = {
        "format": "geovane",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        **summarise(obj),
        "value": packed,
        "shared": packer.shared,
    }
    with atomic_write(path) as draft:
        write_archive(draft, manifest, packer.arrays)


def load(path: AnyPath, layers: Raster | Sequence[Layer | Raster] = ()) -> Any:
    """Read what `save` wrote. No code from the file is run, and its arrays are checked before use.

    Parameters
    ----------
    path : str or path
    layers : Raster, or a list of rasters and layers, default=()
        The model's rasters, matched by the names of their bands: a file holds no pixels. It does hold its
        vector layers, so any in the list must be the same.

    Returns
    -------
    estimator or Layer
        What was saved. It gives the same output.

    Raises
    ------
    ValueError
        If the file is damaged, is not geovane's, or needs a later release.

    Examples
    --------
    >>> from geovane import DensityEncoder
    >>> save(DensityEncoder(radius="2 km"), path := getfixture("tmp_path") / "unfitted.gvn")
    >>> load(path)
    DensityEncoder(radius='2 km')
    """
    loaded = _read(Path(path).expanduser())
    return with_rasters(loaded, layers) if layers else loaded


def _read(path: Path) -> Any:
    upgrade = f"{path} needs a later geovane than {__version__}"
    with path.open("rb") as file:
        try:
            archive = ArchiveReader(zipfile.ZipFile(file), path.stat().st_size)
            manifest = archive.manifest()
            if manifest["format"] != "geovane":
                raise ValueError("its manifest is another program's")
            if manifest["version"] <= FORMAT_VERSION:
                return Unpacker(archive, manifest["shared"]).unpack(manifest["value"])
        except UnknownKindError as error:
            raise ValueError(
                f"{upgrade}: it holds a {error.args[0]!r:.60}, which is not known here."
            ) from None
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # Whatever a malformed file trips over, the remedy is the same.
            reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise ValueError(
                f"{path} is damaged, cut short, or not a geovane file ({reason:.200}). Copy or save it again."
            ) from error
    raise ValueError(
        f"{upgrade}: its format is version {manifest['version']}, and this reads {FORMAT_VERSION}."
    )
