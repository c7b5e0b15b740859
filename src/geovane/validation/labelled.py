"""The rows that a classifier of places learns from."""

from collections.abc import Hashable

import numpy as np

from geovane._core.inputs.reader import LocationReader, Rows
from geovane._core.inputs.target import read_target
from geovane.validation.training import Training


def labelled_rows(
    reader: LocationReader, rows: Rows, y: object, groups: Hashable = None
) -> tuple[Rows, np.ndarray, np.ndarray, Training]:
    """One row of each observation with a location and a label, the classes, and the rows' class numbers."""
    target = read_target(y, rows.table, "classification")
    training = Training.of(reader, rows, target, groups=groups)
    rows = rows.take(rows.select(training.lends))
    own = target.take(rows.present)
    classes = own.classes
    assert classes is not None
    if classes.dtype.kind == "f" and len(fractions := classes[classes % 1 != 0]):
        raise ValueError(f"y holds continuous values such as {fractions[0]:g}. Give each row a class.")
    if len(classes) < 2:
        raise ValueError(
            f"The rows with a location and a label hold {len(classes)} class: {classes.tolist()}. "
            "A classifier needs two or more."
        )
    return rows, classes, own.values.astype(np.int64), training
