"""Maps of what a model predicts, as Cloud Optimized GeoTIFFs."""

from geovane.mapping.writing import write_map

__all__ = ["write_map"]
