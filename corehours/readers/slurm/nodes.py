"""scontrol show node, in blocks, with -o or with --json."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from corehours.readers.base import Batch, as_columns, is_plausible
from corehours.readers.keyvalue import pairs
from corehours.readers.slurm import json_rows, quantities
from corehours.readers.slurm.commands import BEFORE_NAME, ERRORS
from corehours.readers.slurm.gres_amounts import supplied_amounts
from corehours.readers.slurm.json_listings import LAST_LINE, Row, is_json, listing_name, snapshot_rows
from corehours.readers.slurm.reservation_values import time_of
from corehours.readers.slurm.splitting import first_lines, is_no_record
from corehours.readers.slurm.tears import whole_blocks
from corehours.readers.slurm.vocabulary import NOT_GIVEN
from corehours.readers.snapshots import Lines, Snapshot, SnapshotReader

_REASON_TIME = re.compile(r"@([\dT:-]+)\]")
_OPENING = re.compile(r"NodeName=\S")
# The short states end in ~, # or %. Up to 20.11, POWER stood for POWERED_DOWN.
_POWER_SAVING = re.compile(r"[~#%]|\b(?:POWER|POWERED_DOWN|POWERING_DOWN|POWERING_UP|POWER_UP)\b")


@lru_cache(2**10)
def node_state(text: str) -> str:
    """From words such as `IDLE+DRAIN`, `DOWN*` or `DRNG`. A node that is powered down can still take work."""
    words = set(re.findall(r"[A-Z_]+", text.upper()))
    # A node that power saving has switched off, or is waking, is not expected to respond.
    should_respond = not is_saving_power(text)
    if words & {"DOWN", "ERROR", "INVALID_REG", "INVAL"} or (
        should_respond and words & {"NOT_RESPONDING", "NO_RESPOND"}
    ):
        return "down"
    if words & {"DRAIN", "DRAINED", "DRAINING", "DRNG", "FAIL", "FAILING", "FAILG", "MAINT", "MAINTENANCE"}:
        return "drained"
    return "down" if should_respond and "*" in text else "up"


def is_saving_power(state: str) -> bool:
    return bool(_POWER_SAVING.search(state.upper()))


@lru_cache(2**10)
def _untracked(gres: str, tres: str) -> str | None:
    """What a node has by its Gres and lacks in its CfgTRES, which lists only what is in job records too."""
    tracked = {item.partition("=")[0].lower() for item in tres.split(",")}
    missing = {
        f"gres/{name}"
        for name, model, amount in quantities.gres_items(gres.lower())
        if amount
        and name in ("gpu", *quantities.GPU_PARTS)
        and not {f"gres/{name}", f"gres/{name}:{model}"} & tracked
    }
    return ",".join(sorted(missing)) or None


def _memory_for_jobs(node: dict[str, str]) -> float | None:
    """MemSpecLimit is set aside for the system."""
    whole, set_aside = (quantities.gigabytes(node.get(key, "")) for key in ("RealMemory", "MemSpecLimit"))
    return whole and max(whole - (set_aside or 0), 0)


def _cpus_per_core(node: dict[str, str]) -> float | None:
    """Where slurm.conf gives the number of cores as CPUs, Slurm's CPU is a whole core."""
    threads, cpus, sockets, cores = (
        quantities.count(node.get(key, "")) or 0
        for key in ("ThreadsPerCore", "CPUTot", "Sockets", "CoresPerSocket")
    )
    return 1 if cpus and cpus == sockets * cores else threads or None


def _names(text: str) -> str | None:
    return ",".join(sorted(text.partition(" ")[0].replace("(null)", "").split(","))) or None


def _reason_time(reason: str, zone: str) -> float | None:
    """From `fan replacement [root@2026-12-15T10:56:30]`."""
    if found := _REASON_TIME.search(reason):
        with suppress(ValueError):
            epoch = time_of(found[1], "the time", zone)[0]
            return epoch if is_plausible(epoch) else None
    return None


def _text_nodes(lines: Lines, batch: Batch) -> Iterator[tuple[int, Row]]:
    for block in whole_blocks(lines, "NodeName", "Arch|CoresPerSocket", batch):
        line, opening = block[0]
        if _OPENING.match(opening):
            yield line, pairs(" ".join(text for _, text in block))
        elif any("=" in text and not is_no_record(text) for _, text in block):
            yield line, {}


class Nodes(SnapshotReader):
    format = "slurm_nodes"
    scheduler = "slurm"
    version = 7
    errors = ERRORS
    prints_all_or_nothing = True
    opening = _OPENING
    closing = re.compile(r"\s(?:AllocTRES|CurrentWatts)=")
    last_line = re.compile(LAST_LINE)
    selection = re.compile(rf"(?i)\bshow +node(?:s|name)?{BEFORE_NAME}[a-z]")

    @classmethod
    def recognises(cls, head: str) -> bool:
        if listing_name(head) == "nodes":
            return True
        if not (lines := first_lines(head, 20)):
            return "slurm_load_node error: " in head
        # slurm.conf has NodeName lines too, but no CPUTot.
        return any(_OPENING.match(line) for line in lines) and " CPUTot=" in head

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        rows, rejected = [], len(batch.rejected)
        tracking = []
        nodes: Iterable[tuple[int, Row]] | None = _text_nodes(snapshot.lines, batch)
        time = snapshot.taken
        if is_json(snapshot.lines):
            nodes, time = snapshot_rows(snapshot, "nodes", json_rows.nodes, batch)
        if not nodes:
            return
        for line, node in nodes:
            batch.records += 1
            configured = quantities.tres(node.get("CfgTRES", ""))
            # CPUEfctv leaves out the cores that are set aside for the system.
            counts = (quantities.count(node.get(key, "")) for key in ("CPUEfctv", "CPUTot"))
            cores = next((count for count in counts if count is not None), configured.cores)
            state = node.get("State", "").partition(" ")[0]
            if not node.get("NodeName") or cores is None or not state:
                batch.reject(line, "the node lacks NodeName, CPUTot or State")
            elif state.startswith("FUTURE"):
                batch.skip("future node")
            else:
                name = node["NodeName"].partition(" ")[0]
                # CfgTRES has only the GPUs that are tracked, so it cannot show that there are none.
                listed = quantities.gres(node.get("Gres", NOT_GIVEN))
                gpus = listed.gpus or configured.gpus or listed.gpus
                if gpus and configured.text:
                    untracked = _untracked(node.get("Gres", ""), configured.text)
                    tracking.append({"node": name, "untracked": untracked, "source_line": line})
                rows.append(
                    {
                        "node": name,
                        "cores": cores,
                        "gpus": gpus,
                        "memory_gb": _memory_for_jobs(node),
                        "amounts": supplied_amounts(node.get("CfgTRES", ""), listed.gres),
                        "queues": _names(node.get("Partitions", "")),
                        "state": node_state(state),
                        "scheduler_state": state,
                        "state_time": _reason_time(node.get("Reason", ""), self.source.timezone),
                        "threads_per_core": _cpus_per_core(node),
                        "weight": quantities.count(node.get("Weight", "")),
                        "features": _names(node.get("AvailableFeatures", node.get("Features", ""))),
                        "source_line": line,
                    }
                )
        taken = {"time": time.epoch, "time_is_estimate": time.is_estimate}
        is_partial = snapshot.is_partial or len(batch.rejected) > rejected
        batch.keep("node_records", as_columns(rows) | taken | {"is_partial": is_partial})
        if tracking:
            batch.keep("gpu_tracking_records", as_columns(tracking) | taken, records=0)
