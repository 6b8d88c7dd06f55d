"""Capacity and outages over time, from snapshots of nodes and from events. Times are epoch seconds."""

import duckdb
import pyarrow as pa

from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

_FOR_EVER = 1e11


class CapacityTimeline:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, snapshots: list[Part], events: list[Part]
    ) -> None:
        self._connection = connection
        attach_parts(connection, "node_records", snapshots)
        attach_parts(connection, "node_events", events)
        # Two files may hold one snapshot. Where they disagree, the worse state is kept.
        connection.execute(f"""
            CREATE TEMP TABLE nodes AS
                SELECT epoch(time) AS time, node, max(cores) AS cores, min(state) AS state,
                    bool_and(coalesce(time_is_estimate, false)) AS is_estimate
                FROM node_records GROUP BY ALL;
            CREATE TEMP TABLE taken AS
                SELECT epoch(time) AS time, bool_and(coalesce(is_partial, false)) AS is_partial
                FROM node_records GROUP BY ALL;
            -- A partial snapshot takes the nodes that it lacks from the whole one before it, else after it.
            INSERT INTO nodes
                SELECT p.time, n.node, n.cores, n.state, n.is_estimate FROM (
                    SELECT time, coalesce(
                        max(time) FILTER (NOT is_partial) OVER (ORDER BY time),
                        min(time) FILTER (NOT is_partial) OVER ()
                    ) AS whole_time
                    FROM taken QUALIFY is_partial
                ) p
                JOIN nodes n ON n.time = p.whole_time
                ANTI JOIN nodes listed ON listed.time = p.time AND listed.node = n.node;
            CREATE TEMP TABLE snapshots AS
                SELECT time, sum(cores) AS cores,
                    bool_and(is_estimate) OR (SELECT bool_and(is_partial) FROM taken) AS is_estimate,
                    lead(time, 1, {_FOR_EVER}) OVER (ORDER BY time) AS until
                FROM nodes GROUP BY time;
            CREATE TEMP TABLE events AS
                SELECT node, state, cores, epoch(start_time) AS start, epoch(end_time) AS finish
                FROM node_events;
            CREATE TEMP TABLE logged AS
                SELECT e.node, e.state, e.start, coalesce(e.cores, known.cores) AS cores,
                    -- An event with no end lasts until the node is seen up.
                    least(
                        coalesce(e.finish, up.time, {_FOR_EVER}),
                        lead(e.start) OVER (PARTITION BY e.node ORDER BY e.start, e.state)
                    ) AS finish
                FROM events e
                ASOF LEFT JOIN (FROM nodes WHERE state = 'up') up ON e.node = up.node AND e.start < up.time
                LEFT JOIN (SELECT node, arg_max(cores, time) AS cores FROM nodes GROUP BY node) known
                    ON e.node = known.node
                WHERE e.node IS NOT NULL;
        """)

    def sizes(self) -> pa.Table:
        """Gives the cluster's cores between observations. Before the first, that one is an estimate.

        The periods add up. Those of future nodes are negative, since only a snapshot leaves such nodes out.
        """
        return self._query(f"""
            WITH seen AS (
                FROM (
                    SELECT time, cores, is_estimate, false AS is_registered FROM snapshots
                    UNION ALL SELECT start, cores, false, true FROM events WHERE state = 'registered'
                ) WHERE cores IS NOT NULL
                QUALIFY row_number() OVER (
                    PARTITION BY time ORDER BY is_estimate, cores DESC, is_registered
                ) = 1
            ), whole AS (
                SELECT time AS start, lead(time, 1, {_FOR_EVER}) OVER (ORDER BY time) AS finish,
                    cores::DOUBLE AS cores, is_estimate, is_registered
                FROM seen
            ), sizes AS (
                SELECT start, finish, cores, is_estimate FROM whole
                UNION ALL
                SELECT greatest(w.start, f.start), least(w.finish, f.finish), -f.cores, false
                FROM whole w JOIN (FROM logged WHERE state = 'future') f
                    ON w.is_registered AND f.start < w.finish AND w.start < f.finish
            )
            FROM sizes
            -- Slurm records its future nodes a moment after its size.
            UNION ALL SELECT 0, (SELECT min(time) FROM seen), cores, true FROM sizes
                WHERE start = (SELECT min(time) FROM seen)
                    OR cores < 0 AND start < (SELECT min(time) FROM seen) + 60
            ORDER BY ALL
        """)

    def outages(self) -> pa.Table:
        """When nodes were down or drained. No two periods of one node overlap."""
        return self._query("""
            -- A snapshot's state holds until the next, unless an event gives that outage's exact times.
            WITH seen AS (
                SELECT n.state, n.time AS start, least(s.until, later.start) AS finish, n.cores
                FROM (FROM nodes WHERE state <> 'up') n
                JOIN snapshots s USING (time)
                ASOF LEFT JOIN logged later ON n.node = later.node AND n.time < later.start
                WHERE NOT EXISTS (
                    FROM logged e WHERE e.node = n.node AND e.start <= n.time AND n.time <= e.finish
                        AND e.state IN ('down', 'drained')
                )
            )
            SELECT state, start, finish, sum(cores)::DOUBLE AS cores
            FROM (FROM seen UNION ALL BY NAME FROM logged)
            WHERE finish > start AND state IN ('down', 'drained')
            GROUP BY state, start, finish, cores IS NULL ORDER BY ALL
        """)

    def states_known_from(self) -> float:
        firsts = self._query("SELECT time FROM snapshots UNION ALL SELECT start FROM events")["time"]
        return min(firsts.to_pylist(), default=_FOR_EVER)

    def _query(self, sql: str) -> pa.Table:
        return self._connection.sql(sql).to_arrow_table()
