"""Which location features help: near known places, in new areas, and in the future."""

from geovane.comparison.result import Comparison, Period, Score, Verdict
from geovane.comparison.run import compare

__all__ = ["Comparison", "Period", "Score", "Verdict", "compare"]
