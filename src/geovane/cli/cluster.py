"""Until `landcover` uses `batch.cluster`."""

from geovane.batch.cluster import connect

__all__ = ["connect"]
