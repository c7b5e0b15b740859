"""From files to files: a table with its features or predictions added, on one machine or a cluster."""

from geovane.batch.engine import Written, apply, encode
from geovane.batch.inputs import LayerFile

__all__ = ["LayerFile", "Written", "apply", "encode"]
