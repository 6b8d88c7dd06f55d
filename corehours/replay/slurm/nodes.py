"""The cluster's nodes over time: what each has, and when it was absent, down or reserved."""

import bisect
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from corehours.core.amounts import read_amounts
from corehours.core.notations.host_lists import host_names
from corehours.core.notations.word_lists import words
from corehours.core.words import listed
from corehours.replay.slurm.configuration import SlurmConfiguration
from corehours.replay.slurm.reservations import ReservedSpan, node_reservations
from corehours.replay.slurm.source import SlurmFiles

Span = tuple[float, float]
HARDWARE_COLUMNS = (
    "cores",
    "memory_gb",
    "gpus",
    "amounts",
    "queues",
    "threads_per_core",
    "weight",
    "features",
)


class NodeKind(NamedTuple):
    # By TRES, with memory in MiB.
    size: tuple[tuple[str, int], ...]
    partitions: frozenset[str]
    features: frozenset[str]
    threads: int
    weight: int

    @classmethod
    def of(cls, row: dict[str, Any]) -> "NodeKind":
        size = defaultdict(float, {"cpu": row["cores"], "mem": (row["memory_gb"] or 0) * 1024})
        for amount in read_amounts(row["amounts"]):
            size[f"gres/{amount.name}".lower()] += amount.amount
            if amount.model:
                size[f"gres/{amount.name}:{amount.model}".lower()] += amount.amount
        size["gres/gpu"] = size["gres/gpu"] or row["gpus"] or 0
        return cls(
            tuple(sorted((name, round(amount)) for name, amount in size.items() if amount)),
            frozenset(words(row["queues"] or "")),
            frozenset(words(row["features"] or "")),
            row["threads_per_core"] or 1,
            row["weight"] or 0,
        )

    def amount(self, tres: str) -> int:
        return dict(self.size).get(tres, 0)

    def describe(self) -> str:
        amounts = (f"mem={n / 1024:.6g}G" if name == "mem" else f"{name}={n}" for name, n in self.size)
        return f"{','.join(amounts)} in {','.join(sorted(self.partitions)) or 'no partition'}"


@dataclass(frozen=True)
class SlurmNode:
    name: str
    # Each kind holds from its time on. The first time is minus infinity, and None means absent.
    kinds: tuple[tuple[float, NodeKind | None], ...]
    outages: tuple[Span, ...] = ()
    reservations: tuple[ReservedSpan, ...] = ()

    def kind_at(self, time: float) -> NodeKind | None:
        return self.kinds[bisect.bisect_right(self.kinds, time, key=lambda change: change[0]) - 1][1]

    def kinds_within(self, span: Span) -> list[NodeKind]:
        found = [self.kind_at(span[0]), *(kind for time, kind in self.kinds if span[0] < time <= span[1])]
        return [kind for kind in found if kind]

    def is_up_at(self, time: float) -> bool:
        later = bisect.bisect_right(self.outages, (time, math.inf))
        return not (later and time < self.outages[later - 1][1])


@dataclass
class NodeHistory:
    nodes: list[SlurmNode] = field(default_factory=list)
    # The reservations whose nodes are taken out, as jobs name them.
    reservation_ids: set[str] = field(default_factory=set)
    assumptions: list[str] = field(default_factory=list)


def in_slurms_order(nodes: list[SlurmNode]) -> list[SlurmNode]:
    def natural(node: SlurmNode) -> list[str | int]:
        return [
            int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", node.name))
        ]

    return sorted(nodes, key=natural)


def node_history(
    files: SlurmFiles, configuration: SlurmConfiguration, runs: pa.Table, period: Span
) -> NodeHistory:
    with files.connect("node_records", "node_event_records") as connection:
        hardware, lists = _hardware(connection), _lists_of_nodes(connection)
        outages = _outages(connection, period[0])
        has_events = bool(files.of("node_event_records"))
        ((first_listing,),) = connection.sql("SELECT epoch(min(time)) FROM node_records").fetchall()
    members = {
        name: set(host_names(values.get("Nodes", "")) or ())
        for name, values in configuration.partitions.items()
    }
    cores = {name: min(kind.amount("cpu") for _, kind in kinds) for name, kinds in hardware.items()}
    reserved = node_reservations(files, runs, cores, period[0])
    history = NodeHistory(reservation_ids=reserved.ids)
    for name, changes in hardware.items():
        listed_in = frozenset(partition for partition, names in members.items() if name in names)
        changes = [(time, kind._replace(partitions=kind.partitions or listed_in)) for time, kind in changes]
        node = SlurmNode(name, ((-math.inf, changes[0][1]), *changes[1:]))
        node = replace(node, kinds=_while_listed(node, lists))
        history.nodes.append(
            replace(node, outages=_merged(outages[name]), reservations=tuple(reserved.by_node[name]))
        )
    history.nodes = in_slurms_order(history.nodes)
    if hardware:
        history.assumptions += _assumptions(hardware, lists, period, first_listing, has_events)
    if partial := reserved.partial:
        history.assumptions.append(
            f"Reservations of only some of a node's cores stay open to all jobs: {listed(sorted(partial))}."
        )
    return history


def _assumptions(
    hardware: dict[str, Any],
    lists: list[tuple[float, set[str]]],
    period: Span,
    first: float,
    has_events: bool,
) -> Iterator[str]:
    if not has_events:
        yield "No output of `sacctmgr show event` is known, so a node is down only while its listings say so."
    if first > period[0] + 86400 and (not lists or lists[0][0] >= first):
        yield "The period begins before the first listing of nodes. It is assumed to hold for that time too."
    ends = [*(time for time, _ in lists[1:]), math.inf]
    in_period = (
        names
        for (time, names), end in zip(lists, ends, strict=False)
        if time <= period[1] and end > period[0]
    )
    if unknown := sorted(set().union(*in_period) - hardware.keys()):
        yield f"The replay lacks nodes that the cluster had, as no listing describes them: {listed(unknown)}."


def _hardware(connection: duckdb.DuckDBPyConnection) -> dict[str, list[tuple[float, NodeKind]]]:
    changes = connection.sql(f"""
        SELECT node, epoch(time), min(struct_pack({", ".join(HARDWARE_COLUMNS)})) AS hardware
        FROM node_records GROUP BY node, time
        QUALIFY hardware IS DISTINCT FROM lag(hardware) OVER (PARTITION BY node ORDER BY time) ORDER BY 1, 2
    """).fetchall()
    found = defaultdict(list)
    for name, time, row in changes:
        found[name].append((time, NodeKind.of(row)))
    return dict(found)


def _lists_of_nodes(connection: duckdb.DuckDBPyConnection) -> list[tuple[float, set[str]]]:
    """The names of all nodes, each time that a whole listing or the cluster's registration shows others."""
    lists = connection.sql("""
        FROM (
            SELECT epoch(time) AS time, string_agg(DISTINCT node, ',' ORDER BY node) AS names
            FROM node_records WHERE NOT is_partial GROUP BY ALL
            UNION SELECT epoch(start_time), node_list FROM node_event_records
            WHERE node IS NULL AND node_list NOT NULL
        ) QUALIFY names IS DISTINCT FROM lag(names) OVER (ORDER BY time, names) ORDER BY ALL
    """).fetchall()
    return [(time, set(names)) for time, text in lists if (names := host_names(text))]


def _while_listed(
    node: SlurmNode, lists: list[tuple[float, set[str]]]
) -> tuple[tuple[float, NodeKind | None], ...]:
    if not any(node.name in names for _, names in lists):
        return node.kinds
    times = [time for time, _ in lists]
    kinds: list[tuple[float, NodeKind | None]] = []
    for time in sorted({*times, *(time for time, _ in node.kinds)}):
        is_listed = node.name in lists[max(bisect.bisect_right(times, time) - 1, 0)][1]
        kind = node.kind_at(time) if is_listed else None
        if not kinds or kind != kinds[-1][1]:
            kinds.append((time, kind))
    return tuple(kinds)


def _outages(connection: duckdb.DuckDBPyConnection, since: float) -> dict[str, list[Span]]:
    """Slurm records a drain only once the node is empty, but a listing shows when it began."""
    rows = connection.execute(
        """
        WITH events AS (
            SELECT node, start_time, max(end_time) AS end_time FROM node_event_records
            WHERE state IN ('down', 'drained', 'future') GROUP BY ALL
        ), listed AS (
            SELECT *, lead(time) OVER in_order AS next_time, lag(time) OVER in_order AS last_time FROM (
                SELECT node, time, min(state_time) AS state_time,
                    -- This leaves out MAINT, as a reservation has times of its own.
                    bool_or(state = 'down' OR regexp_matches(scheduler_state, 'DRAIN|DRNG|FAIL')) AS is_out
                FROM node_records GROUP BY ALL
            ) WINDOW in_order AS (PARTITION BY node ORDER BY time)
        )
        SELECT events.node, epoch(start_time), coalesce(epoch(end_time), epoch(seen_up), 'inf') AS until
        FROM events ASOF LEFT JOIN (SELECT node, time AS seen_up FROM listed WHERE NOT is_out) up
            ON events.node = up.node AND events.start_time < seen_up
        WHERE until > $since
        UNION ALL
        SELECT listed.node, epoch(least(time, greatest(coalesce(state_time, time), last_time))),
            coalesce(epoch(least(next_time, end_time)), 'inf') AS until
        FROM (FROM listed WHERE is_out) listed ASOF LEFT JOIN (FROM events WHERE end_time NOT NULL) ended
            ON listed.node = ended.node AND listed.time <= ended.end_time
        WHERE until > $since
        """,
        {"since": since},
    ).fetchall()
    outages = defaultdict(list)
    for name, start, end in rows:
        outages[name].append((start, end))
    return outages


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif start < end:
            merged.append((start, end))
    return tuple(merged)
