"""What people and programs write where they have no value."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# What programs export for a missing value. Even among labels, these are gaps.
NULL_WORDS = r"|na|n/a|#n/a|<na>|nan|nat|null|\\n"
# The rest could be labels, so they are gaps only among numbers, dates and locations.
_GAP = (
    rf"(?i)^\s*(?:{NULL_WORDS}|none|nil|unknown|missing|n\.[ad]\.?|#[^ ]+[!?]|#nv|#n/d|[$€£]?\s*[-–—?.]+)\s*$"
)
_GAP_PATTERN = re.compile(_GAP)


def is_gap(text: str) -> bool:
    """Whether text that stands among numbers, dates or locations says that it has no value."""
    return _GAP_PATTERN.match(text) is not None


def are_gaps(texts: pa.Array | pa.ChunkedArray, among_labels: bool = False) -> np.ndarray:
    """Which cells of a text column are empty, or say that they are."""
    pattern = rf"(?i)^\s*(?:{NULL_WORDS})\s*$" if among_labels else _GAP
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(True))
