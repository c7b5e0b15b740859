"""Adding up the partitions' counts of rows, so that each cause is one warning."""

import uuid
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any

from distributed import default_client, get_worker

from geovane._core.errors import Cause, RowCounts, warn_counts

# Counts by the encoder's position in its model; those that work row by row are all under -1. A tile credits
# its counts to any one partition, so encoders can be compared only once all the partitions are added up.
Tally = Counter[tuple[int, Cause]]


def tally_of(encoder: int, counts: RowCounts) -> Tally:
    return Tally({(encoder, cause): count for cause, count in counts.items()})


def totals(tallies: Iterable[Tally]) -> RowCounts:
    """The count for each cause in all the partitions."""
    counts = RowCounts()
    for (_, cause), count in sum(tallies, Tally()).items():
        counts |= RowCounts({cause: count})
    return counts


def listen(partitions: int, told: Container[Cause]) -> str:
    """A topic for lazy partitions to `report` on. When all have, causes not yet `told` get a warning."""
    topic, tallies = f"geovane-{uuid.uuid4().hex}", {}

    def hear(event: Any) -> None:
        _, (number, counts) = event
        tallies[number] = Tally({(at, Cause(*cause)): count for at, count, *cause in counts})
        if len(tallies) == partitions:
            counts = totals(tallies.values())
            tallies.clear()
            warn_counts(RowCounts({cause: count for cause, count in counts.items() if cause not in told}))

    default_client().subscribe_topic(topic, hear)
    return topic


def report(topic: str, partition: int, tally: Tally) -> None:
    counts = [[at, count, cause.text, cause.outcome] for (at, cause), count in tally.items()]
    get_worker().log_event(topic, [partition, counts])
