"""Nearest-neighbour kriging of a target."""

from geovane.points.kriging.column_trend import ColumnTrend
from geovane.points.kriging.encoder import KrigingEncoder

__all__ = ["ColumnTrend", "KrigingEncoder"]
