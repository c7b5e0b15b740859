"""Until `evaluate` uses `batch.inputs`."""

from types import SimpleNamespace as Training
from typing import Any

from geovane.batch import inputs
from geovane.cli.options import Where, column_names


def read_training(path: Any, where: Where, target: str, target_type: str, columns: Any, **more: Any) -> Any:
    source = inputs.Input.open(path, **where._asdict(), **more)
    data = inputs.read_training(source, target, target_type, column_names(columns))
    return Training(**vars(data), where=Where(source.location, source.crs))
