"""Figures, drawn with Matplotlib. Each function returns a `Figure`, and opens no window."""

from geovane.plot.comparison import over_time, scores
from geovane.plot.context import channels, statistics
from geovane.plot.maps import places
from geovane.plot.shapes import encoding

__all__ = ["channels", "encoding", "over_time", "places", "scores", "statistics"]
