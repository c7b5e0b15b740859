"""Moving rows between partitions, as Dask tasks that are done again if a worker dies."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from geovane.distributed.tasks import Later, fetch, keep, later

# A chunk's address is the number of the partition that it came from, and a label, such as its tile.
Address = tuple[int, int]
Mail = dict[Address, Any]
# What one receiver wants: chunks, each beside the position of the task that holds it.
Order = list[tuple[int, Address]]

MOST_DIRECT = 4096  # Chunks that get a task each. More than that travel in bundles.


class Group(NamedTuple):
    """Chunks of one label, together on a worker."""

    label: int
    addresses: list[Address]
    mail: Later


def regroup(outboxes: Sequence[Later], most: float = math.inf) -> list[Group]:
    """Bring together the chunks of each label. A chunk is a tuple whose first item has its rows' length.

    A label with more than `most` rows makes several groups.
    """
    outboxes = keep(outboxes)
    held = fetch(_sizes, outboxes)
    sizes = {address: size for some in held for address, size in some.items()}
    holders = {address: at for at, some in enumerate(held) for address in some}
    batches: list[list[Address]] = []
    label, rows = -1, 0
    for address in sorted(sizes, key=lambda address: address[::-1]):
        if address[1] != label or rows + sizes[address] > most:
            batches.append([])
            label, rows = address[1], 0
        batches[-1].append(address)
        rows += sizes[address]
    mail = keep(exchange(outboxes, [[(holders[address], address) for address in batch] for batch in batches]))
    return [Group(batch[0][1], batch, some) for batch, some in zip(batches, mail, strict=True)]


def send_back(answers: Sequence[Later], addresses: Sequence[list[Address]], senders: int) -> list[Later]:
    """For each partition, the answers to its chunks. `addresses` lists what each of `answers` holds."""
    orders: list[Order] = [[] for _ in range(senders)]
    for holder, held in enumerate(addresses):
        for address in held:
            orders[address[0]].append((holder, address))
    return exchange(answers, orders)


def exchange(holders: Sequence[Later], orders: Sequence[Order]) -> list[Later]:
    """The mail that each order asks for."""
    if sum(map(len, orders)) <= MOST_DIRECT:
        return [_fill(holders, order) for order in orders]
    # Through hubs, n holders and n receivers take about 2 n^1.5 tasks, not n².
    step = math.isqrt(max(len(holders), len(orders))) + 1
    filled = []
    for start in range(0, len(orders), step):
        bundle = orders[start : start + step]
        by_hub: dict[int, Order] = defaultdict(list)
        for holder, address in (item for order in bundle for item in order):
            by_hub[holder // step].append((holder, address))
        hubs = {hub: _fill(holders, order) for hub, order in by_hub.items()}
        filled += [_fill(hubs, [(holder // step, address) for holder, address in order]) for order in bundle]
    return filled


def columns(mail: Mail) -> list[np.ndarray]:
    """The chunks' arrays, each joined along its last axis."""
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*mail.values(), strict=True)]


def _fill(holders: Any, order: Order) -> Later:
    by_holder: dict[int, list[Address]] = defaultdict(list)
    for holder, address in order:
        by_holder[holder].append(address)
    # Picking is a task of its own so that it runs where the holder is, and only the picked chunks travel.
    return later(_merge, *(later(_pick, wanted, holders[at]) for at, wanted in by_holder.items()))


def _sizes(mail: Mail) -> dict[Address, int]:
    return {address: len(chunk[0]) for address, chunk in mail.items()}


def _pick(addresses: list[Address], mail: Mail) -> Mail:
    return {address: mail[address] for address in addresses}


def _merge(*mails: Mail) -> Mail:
    chunks = {address: chunk for mail in mails for address, chunk in mail.items()}
    return {address: chunks[address] for address in sorted(chunks)}
