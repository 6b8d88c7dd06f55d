"""scontrol show node, in blocks or with -o."""

import re

from corehours.readers.base import Batch, as_columns
from corehours.readers.keyvalue import pairs
from corehours.readers.slurm import quantities
from corehours.readers.slurm.splitting import is_no_record
from corehours.readers.slurm.tears import whole_blocks
from corehours.readers.snapshots import Snapshot, SnapshotReader

_OPENING = re.compile(r"NodeName=\S")


def node_state(text: str) -> str:
    """From words such as `IDLE+DRAIN`, `DOWN*` or `DRNG`. A node that is powered down can still take work."""
    words = set(re.findall(r"[A-Z_]+", text.upper()))
    if words & {"DOWN", "ERROR", "NOT_RESPONDING", "NO_RESPOND", "INVALID_REG", "INVAL"}:
        return "down"
    if words & {"DRAIN", "DRAINED", "DRAINING", "DRNG", "FAIL", "FAILING", "FAILG", "MAINT", "MAINTENANCE"}:
        return "drained"
    return "down" if "*" in text else "up"


class Nodes(SnapshotReader):
    format = "slurm_nodes"
    scheduler = "slurm"
    version = 2
    opening = _OPENING
    closing = re.compile(r"\s(?:AllocTRES|CurrentWatts)=")

    @classmethod
    def recognises(cls, head: str) -> bool:
        # slurm.conf has NodeName lines too, but no CPUTot.
        return any(_OPENING.match(line) for line in head.split("\n", 20)[:20]) and " CPUTot=" in head

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        rows, rejected = [], len(batch.rejected)
        for block in whole_blocks(snapshot.lines, "NodeName", "Arch|CoresPerSocket", batch):
            line, opening = block[0]
            if not _OPENING.match(opening) and all(
                "=" not in text or is_no_record(text) for _, text in block
            ):
                continue
            batch.records += 1
            node = pairs(" ".join(text for _, text in block))
            configured = quantities.tres(node.get("CfgTRES", ""))
            # CPUEfctv leaves out the cores that are set aside for the system.
            counts = (quantities.count(node.get(key, "")) for key in ("CPUEfctv", "CPUTot"))
            cores = next((count for count in counts if count is not None), configured.cores)
            state = node.get("State", "").partition(" ")[0]
            if not _OPENING.match(opening) or cores is None or not state:
                batch.reject(line, "the node lacks NodeName, CPUTot or State")
            elif state.startswith("FUTURE"):
                batch.skip("future node")
            else:
                gres_gpus = quantities.gres_gpus(node["Gres"]) if "Gres" in node else configured.gpus
                rows.append(
                    {
                        "node": node["NodeName"].partition(" ")[0],
                        "cores": cores,
                        "gpus": configured.gpus or gres_gpus,
                        "memory_gb": quantities.gigabytes(node.get("RealMemory", "")),
                        "state": node_state(state),
                        "scheduler_state": state,
                        "source_line": line,
                    }
                )
        taken = {"time": snapshot.taken.epoch, "time_is_estimate": snapshot.taken.is_estimate}
        is_partial = snapshot.is_partial or len(batch.rejected) > rejected
        batch.keep("node_records", as_columns(rows) | taken | {"is_partial": is_partial})


READERS = (Nodes,)
