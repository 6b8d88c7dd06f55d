"""The reservations of whole nodes, and from when Slurm must have known of each."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corehours.core.columns import flags, floats
from corehours.core.notations.host_lists import host_names
from corehours.replay.slurm.source import SlurmFiles


class ReservedSpan(NamedTuple):
    start: float
    end: float
    known_from: float


@dataclass
class NodeReservations:
    by_node: dict[str, list[ReservedSpan]] = field(default_factory=lambda: defaultdict(list))
    # The ids that jobs give for those that are taken out, and the names of those with only a part of a node.
    ids: set[str] = field(default_factory=set)
    partial: set[str] = field(default_factory=set)


def node_reservations(
    files: SlurmFiles, runs: pa.Table, cores: Mapping[str, int], since: float
) -> NodeReservations:
    """`cores` is by node."""
    with files.connect("reservation_nodes", "reservation_occurrences") as connection:
        spans = connection.execute(
            """
            SELECT coalesce(job_reservation_id, reservation_id), coalesce(name, reservation_id),
                epoch(n.start_time), epoch(n.end_time), list((node, amount))
            FROM reservation_nodes n JOIN reservation_occurrences
                USING (reservation_id, generation, occurrence)
            WHERE resource = 'cores' AND node IS NOT NULL AND epoch(n.end_time) > ?
            GROUP BY ALL ORDER BY 3, 4, 1
            """,
            [since],
        ).fetchall()
    found = NodeReservations()
    for _, name, _, _, nodes in spans:
        if any(amount is not None and amount < cores.get(node, 0) for node, amount in nodes):
            found.partial.add(name)
    starts = np.where(flags(runs["reservation_id"].is_null()), floats(runs["recorded_start"]), np.nan)
    deadlines = starts + floats(runs["time_limit_seconds"])
    for number, name, start, end, nodes in spans:
        if name in found.partial:
            continue
        found.ids.add(number)
        names, known_from = {node for node, _ in nodes}, -math.inf
        # Slurm does not record when a reservation was made. It was after it last let a job run into it.
        rows = np.flatnonzero((starts <= start) & (deadlines > start))
        for row in rows[np.argsort(-starts[rows])]:
            if names.intersection(host_names(runs["node_list"][row].as_py() or "") or ()):
                known_from = min(starts[row] + 1, start)
                break
        for node in names:
            found.by_node[node].append(ReservedSpan(start, end, known_from))
    return found
