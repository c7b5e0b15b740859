"""Where compiled kernels are kept. The command line asks before it imports Numba."""

import os
from pathlib import Path

from platformdirs import user_cache_dir

# Where `geovane compile` leaves kernels: inside the package, so that every user finds them.
PREPARED = Path(__file__).with_name("prepared")


def cache_folder(default: Path | None = None) -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or default or user_cache_dir("geovane"))
