"""Getting work, and what it shares, to the workers."""

import pickle
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import cloudpickle
import dask.dataframe as dd
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from dask.task_spec import Task, TaskRef
from dask.typing import Key
from dask.utils import funcname
from distributed import Client, Future, WorkerPlugin, default_client, get_worker

from geovane._core.earth.outlines import Outlines
from geovane._core.errors import RowError
from geovane._core.inputs.target import Target
from geovane._core.key_set import KeySet
from geovane.layers.layer import Layer
from geovane.points.cell_sums import CellSums
from geovane.points.cell_table import CellTable
from geovane.validation.recognition import TrainingRows
from geovane.validation.viewpoint import Viewpoint

T = TypeVar("T")

_AHEAD = 4  # Items in flight for each thread of the cluster.


@dataclass(frozen=True, eq=False)
class Later:
    """A task of a Dask graph.

    `dask.delayed` copies all that is upstream into each task, which is quadratic for an exchange of rows.
    """

    key: Key
    graph: Mapping[Key, Any]
    needs: tuple["Later", ...] = ()


def _size_of_fields(value: Any) -> int:
    return sum(sizeof(getattr(value, field.name)) for field in fields(value))


# Dask decides by size what to spill to disk and what not to move, and it doesn't look inside dataclasses.
sizeof.register(
    (CellSums, CellTable, KeySet, Layer, Outlines, Target, TrainingRows, Viewpoint), _size_of_fields
)


def simplified(frame: Any) -> Any:
    """The frame with its choice of columns and rows pushed down to where they are read."""
    return dd.DataFrame.simplify(frame)  # A dask-geopandas frame's own method simplifies shapes.


def partitions(frame: Any) -> list[Later]:
    """A task for each partition of a Dask frame or series."""
    # Full optimising joins partitions, differently for each choice of columns, which would part X from y.
    parts = simplified(frame).to_delayed(optimize_graph=False)
    graph = dict(parts[0].dask)
    return [Later(part.key, graph) for part in parts]


def later(function: Callable[..., Any], *arguments: Any) -> Later:
    """A call that a worker makes when its result is needed. Arguments that are `Later` are made first."""
    key = f"{funcname(function)}-{uuid.uuid4().hex}"
    task = Task(key, function, *(TaskRef(one.key) if isinstance(one, Later) else one for one in arguments))
    return Later(key, {key: task}, tuple(one for one in arguments if isinstance(one, Later)))


def as_delayed(tasks: Sequence[Later]) -> list[Delayed]:
    """The tasks in the form that Dask makes frames and arrays of."""
    layer = f"geovane-{uuid.uuid4().hex}"
    graph = HighLevelGraph.from_collections(layer, _graph(tasks))
    return [Delayed(task.key, graph, layer=layer) for task in tasks]


def start(tasks: Iterable[Later], priority: int = 0) -> list[Future]:
    tasks = list(tasks)
    keys = [task.key for task in tasks]
    return default_client().get(_graph(tasks), keys, sync=False, priority=priority) if keys else []


def keep(tasks: Iterable[Later], priority: int = 0) -> list[Later]:
    """Start the tasks, and leave their results on the workers. Dask makes a lost one again."""
    return [Later(future.key, {future.key: future}) for future in start(tasks, priority)]


def fetch(function: Callable[[Any], T], tasks: Iterable[Later]) -> list[T]:
    """Something small about each task's result."""
    return compute(later(function, task) for task in tasks)


def compute(tasks: Iterable[Later]) -> list[Any]:
    return default_client().gather(start(tasks))


def compute_by_rows(tasks: Sequence[Later], tables: Sequence[Later]) -> list[Any]:
    """Compute a task for each partition. The first faulty row is numbered as in the whole table."""
    results: list[Any] = []
    for future in start(tasks):
        try:
            results.append(future.result())
        except RowError as error:
            raise RowError(sum(fetch(len, tables[: len(results)])) + error.row, error.problem) from None
    return results


def share(state: Any) -> Later:
    """One task for state that many tasks use, so that each worker gets it once.

    Unlike scattered data, it outlives the workers that hold it.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return keep([later(pickle.loads, cloudpickle.dumps(state))])[0]


def map_with(
    client: Client, function: Callable[[Any, Any], T], shared: Any, items: Iterable[Any]
) -> Iterator[T]:
    """Yield `function(shared, item)` for each item, in order, computed on a cluster.

    `shared` goes to each worker once, also to those that join later. A few items for each thread are in
    flight at a time, so `items` may be endless. The items of a worker that dies are done again.

    Parameters
    ----------
    client : distributed.Client
    function : callable
        It takes `shared` and one item.
    shared : any
        What every call needs, such as a fitted model.
    items : iterable

    Examples
    --------
    >>> list(map_with(client, pow, 2, range(4)))  # doctest: +SKIP
    [1, 2, 4, 8]
    """
    name = f"geovane-{uuid.uuid4().hex}"
    client.register_plugin(_Shared(function, shared), name=name)
    flying: deque[Future] = deque()
    try:
        for number, item in enumerate(items):
            flying.append(client.submit(_call, name, cloudpickle.dumps(item), pure=False, priority=-number))
            if len(flying) >= _AHEAD * sum(client.nthreads().values()):
                yield flying.popleft().result()
        while flying:
            yield flying.popleft().result()
    finally:
        if client.status == "running":
            client.cancel(list(flying))
            client.unregister_worker_plugin(name)


def _graph(tasks: Iterable[Later]) -> dict[Key, Any]:
    seen, unseen = set(), list(tasks)
    while unseen:
        if (task := unseen.pop()) not in seen:
            seen.add(task)
            unseen += task.needs
    graphs = {id(task.graph): task.graph for task in seen}  # A frame's partitions share one.
    return {key: task for graph in graphs.values() for key, task in graph.items()}


class _Shared(WorkerPlugin):
    def __init__(self, function: Callable[[Any, Any], Any], shared: Any) -> None:
        self.function, self.shared = function, shared


def _call(name: str, item: bytes) -> Any:
    plugin: Any = get_worker().plugins[name]
    return plugin.function(plugin.shared, pickle.loads(item))
