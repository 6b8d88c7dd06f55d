"""What a cluster's files show only together: that they mix clusters, or that GPUs are not tracked."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import epochs, first_known, flags
from corehours.core.database import connect
from corehours.core.notations.host_lists import host_names
from corehours.core.settings.site import Settings
from corehours.core.words import listed
from corehours.engine.state import State
from corehours.engine.step import Outputs, Task
from corehours.store.catalogue import Catalogue, Key, Part
from corehours.store.parquet import attach_parts, read_parts

# The columns of the runs that `with_unknown_gpus` reads.
GPU_COLUMNS = {"num_gpus", "node_list", "start_time", "submit_time"}
_NAMED = 3


def plan_setup(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        dumps, tracking = (state.records(name, cluster) for name in ("dump_records", "gpu_tracking_records"))
        if dumps or tracking:
            arguments = {
                "dumps": dumps,
                "paths": [state.readings[part.document or 0].path for part in dumps],
                "tracking": tracking,
                "has_nodes": bool(state.records("node_records", cluster)),
            }
            yield Task(Key(cluster), scheduler_setup, arguments)


def scheduler_setup(dumps: list[Part], paths: list[str], tracking: list[Part], has_nodes: bool) -> Outputs:
    with connect() as connection:
        attach_parts(connection, "gpu_tracking_records", tracking)
        # The configuration does not say which nodes have GPUs, so it counts only where no nodes are listed.
        untracked = connection.execute(
            """
            WITH seen AS (FROM gpu_tracking_records WHERE (node IS NOT NULL) = ?),
            gaps AS (
                SELECT node, min(untracked) AS untracked, min(time) AS first, max(time) AS last
                FROM seen WHERE untracked IS NOT NULL GROUP BY node
            )
            SELECT gaps.node, gaps.untracked, max(time) FILTER (time < first) AS valid_from,
                min(time) FILTER (time > last) AS valid_until
            FROM gaps JOIN seen ON gaps.node IS NOT DISTINCT FROM seen.node GROUP BY ALL ORDER BY ALL
            """,
            [has_nodes],
        ).to_arrow_table()
    clusters = (
        read_dump_records(dumps, paths)
        .select(["scheduler_cluster", "file"])
        .drop_null()
        .group_by("scheduler_cluster")
    )
    examples = clusters.aggregate([("file", "min")]).rename_columns({"file_min": "example_file"})
    return {"untracked_gpus": untracked, "scheduler_clusters": examples.sort_by("scheduler_cluster")}


def read_dump_records(dumps: list[Part], paths: list[str]) -> pa.Table:
    """Adds the column `file`. `paths` has the file of each part."""
    files = [path for path, part in zip(paths, dumps, strict=True) for _ in range(part.rows)]
    return read_parts("dump_records", dumps).append_column("file", pa.array(files, pa.string()))


def with_unknown_gpus(batches: Iterator[pa.RecordBatch], untracked: list[Part]) -> Iterator[pa.RecordBatch]:
    """Makes `num_gpus` null in place of 0 for the runs that may have held GPUs that were not tracked."""
    gaps = read_parts("untracked_gpus", untracked)
    periods = gaps.group_by(["valid_from", "valid_until"]).aggregate([("node", "list")])
    spans = [epochs(periods[name]) for name in ("valid_from", "valid_until")]
    expanded = cache(host_names)
    for runs in batches:
        began = first_known(epochs(runs["start_time"]), epochs(runs["submit_time"]))
        lists = runs["node_list"].fill_null("").dictionary_encode()
        hosts = [expanded(text) for text in lists.dictionary.to_pylist()]
        is_unknown = np.zeros(runs.num_rows, bool)
        for nodes, since, until in zip(map(set, periods["node_list"].to_pylist()), *spans, strict=True):
            is_there = np.array(
                [None in nodes or not own or not nodes.isdisjoint(own) for own in hosts], bool
            )
            is_unknown |= is_there[lists.indices.to_numpy()] & ~(began < since) & ~(began >= until)
        gpus = pc.if_else(is_unknown & flags(pc.equal(runs["num_gpus"], 0)), None, runs["num_gpus"])
        yield runs.set_column(runs.column_names.index("num_gpus"), "num_gpus", gpus)


def untracked_gpu_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    rows = read_parts("untracked_gpus", tables.parts("untracked_gpus")).to_pylist()
    for cluster in settings.clusters:
        if own := [row for row in rows if row["cluster"] == cluster and row["valid_until"] is None]:
            nodes = [row["node"] for row in own if row["node"]]
            where = f" on {listed(nodes, _NAMED)}" if nodes else ""
            missing = ",".join(sorted({name for row in own for name in row["untracked"].split(",")}))
            yield (
                f"Slurm does not record which jobs of {cluster} use the GPUs{where}, so that use is "
                f"unknown and is not charged. Add {missing} to AccountingStorageTRES in slurm.conf."
            )


def mixed_cluster_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    rows = read_parts("scheduler_clusters", tables.parts("scheduler_clusters")).to_pylist()
    for cluster in settings.clusters:
        named = (row for row in rows if row["cluster"] == cluster)
        own = [f"{row['scheduler_cluster']} in {row['example_file']}" for row in named]
        if len(own) > 1:
            yield (
                f"The files of {cluster} hold several clusters ({', '.join(own[:_NAMED])}), all counted "
                "as this one. Set slurm_cluster to keep one, and list the files under each cluster."
            )
