"""Machine-learning features from places, shapes and their surroundings."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in __init__.pyi. Each is imported on first use, so `geovane --help` answers at once.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("batch", "distributed", "nn", "plot")]
