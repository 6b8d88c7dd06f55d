"""Applies a what-if's --nodes, --remove-nodes and --add-nodes to the recorded nodes."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import ConfigError
from corehours.core.notations.host_lists import host_names
from corehours.core.words import counted, listed
from corehours.replay.slurm.nodes import NodeKind, SlurmNode, Span, in_slurms_order
from corehours.replay.slurm.what_if import WhatIf, unknown_name

_MOST_NODES = 100_000
_LIKE = re.compile(r"(\d{1,6}):(.+)")


def changed_nodes(what_if: WhatIf, recorded: list[SlurmNode], period: Span, zone: str) -> list[SlurmNode]:
    nodes = _listed_nodes(what_if.listing, recorded, zone) if what_if.listing else recorded
    # A model for new nodes may be one that is taken out, or that came after the period.
    models = {node.name: node for node in (*recorded, *nodes)}

    def kind_of(name: str) -> NodeKind:
        if name not in models:
            raise unknown_name("node", name, models)
        kinds = models[name].kinds_within(period) or models[name].kinds_within((-math.inf, math.inf))
        return kinds[-1]

    for text in filter(None, what_if.removed.split("+")):
        if like := _LIKE.fullmatch(text):
            alike = [node.name for node in nodes if node.kinds_within(period)[-1:] == [kind_of(like[2])]]
            if int(like[1]) > len(alike):
                raise ConfigError(
                    f"--remove-nodes {text}: there are only {counted(len(alike), 'node')} like {like[2]}"
                )
            names = alike[len(alike) - int(like[1]) :]
        elif not (names := host_names(text) or []):
            raise ConfigError(f"--remove-nodes is {text!r}; write it like ga02, ga[01-02] or 2:ga01")
        for name in names:
            kind_of(name)
        nodes = [node for node in nodes if node.name not in names]
    for text in filter(None, what_if.added.split("+")):
        if not (like := _LIKE.fullmatch(text)) or int(like[1]) > _MOST_NODES:
            raise ConfigError(f"--add-nodes is {text!r}; write it like 2:ga01, for two more nodes like ga01")
        kind, first = kind_of(like[2]), sum("+" in node.name for node in nodes) + 1
        added = [SlurmNode(f"{like[2]}+{first + n}", ((-math.inf, kind),)) for n in range(int(like[1]))]
        place = max(
            (n + 1 for n, node in enumerate(nodes) if kind in node.kinds_within(period)), default=len(nodes)
        )
        nodes = [*nodes[:place], *added, *nodes[place:]]
    if not any(node.kinds_within(period) for node in nodes):
        raise ConfigError(f"{what_if.label} leaves no node; take away fewer")
    return nodes


def _listed_nodes(path: Path, recorded: list[SlurmNode], zone: str) -> list[SlurmNode]:
    """A node keeps the outages and reservations of its recorded namesake, whatever its listed state."""
    reading = read_file(path, zone, validate=False)
    rows = reading.table("node_records")
    if reading.reader.scheduler != "slurm" or not rows.num_rows:
        raise ConfigError(f"{path} lists no nodes; --nodes takes the output of `scontrol show node`")
    if reading.batch.rejected:
        line, reason, _ = reading.batch.rejected[0]
        raise ConfigError(f"{path}, line {line}: {reason}")
    rows = rows.filter(pc.equal(rows["time"], pc.max(rows["time"])))
    if pc.any(rows["is_partial"]).as_py():
        raise ConfigError(f"{path} is cut short, so it may lack nodes; save the listing again")
    known, nodes = {node.name: node for node in recorded}, {}
    for row in rows.to_pylist():
        where, kinds = f"{path}, line {row['source_line']}", ((-math.inf, NodeKind.of(row)),)
        if row["memory_gb"] is None:
            raise ConfigError(f"{where}: the node {row['node']} needs RealMemory, as a number of MiB")
        # A planned purchase is easiest to write as one record with a range of names.
        for name in host_names(row["node"]) or [row["node"]]:
            if name in nodes:
                raise ConfigError(f"{where}: the node {name} is listed twice; remove one")
            nodes[name] = replace(known.get(name, SlurmNode(name, ())), kinds=kinds)
    return in_slurms_order(list(nodes.values()))


def listing_against_record(path: Path, recorded: list[SlurmNode], period: Span, zone: str) -> str:
    """Says what was taken from a listing, since an edit of a field that Slurm derives changes nothing."""
    before = {node.name: kinds[-1] for node in recorded if (kinds := node.kinds_within(period))}
    after = {node.name: node.kinds_within(period)[-1] for node in _listed_nodes(path, recorded, zone)}
    changed = defaultdict(list)
    for name, kind in after.items():
        if kind != before.get(name):
            changed["changes" if name in before else "adds", kind].append(name)
    parts = [f"{verb} {listed(names)} ({kind.describe()})" for (verb, kind), names in changed.items()]
    if lacking := [name for name in before if name not in after]:
        parts.append(f"lacks {listed(lacking)}")
    return (
        f"The listing {'; '.join(parts) or 'has the same nodes as the record'}. "
        "A node's size is its CPUEfctv, RealMemory and Gres."
    )
