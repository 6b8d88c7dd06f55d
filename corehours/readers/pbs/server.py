"""`qstat -Bf`: the pools that the server holds for the whole cluster, such as floating licences."""

import re

from corehours.core.amounts import amounts_text
from corehours.readers.base import Batch
from corehours.readers.keyvalue import blocks
from corehours.readers.pbs.commands import ERRORS
from corehours.readers.pbs.listings import text_attributes
from corehours.readers.pbs.own_resources import available, own_amounts
from corehours.readers.snapshots import Snapshot, SnapshotReader, without_labels

_OPENING = re.compile(r"Server: ")


class ServerText(SnapshotReader):
    format = "pbs_server"
    scheduler = "pbs"
    errors = ERRORS
    opening = _OPENING
    # The server prints these after the resources that are available.
    closing = re.compile(r"\n\s+(?:resources_assigned\.|scheduler_iteration|pbs_version)")

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(re.match(r"Server: \S+ *\n\s+server_state = ", without_labels(head)))

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        for (line, first), *rest in blocks(snapshot.lines, _OPENING):
            batch.records += 1
            attributes = text_attributes(rest, self.source.limits.max_fields)
            if not _OPENING.match(first) or "server_state" not in attributes:
                batch.reject(
                    line,
                    "these lines do not describe a server, which needs a line `Server:` and a server_state",
                )
                continue
            pools = own_amounts(available(attributes), self.source.settings.pbs_gpu_resource)
            columns = {
                "time": snapshot.taken.epoch,
                "time_is_estimate": snapshot.taken.is_estimate,
                "is_partial": snapshot.is_partial,
                "listing": self.format,
                "amounts": [amounts_text(pools)],
                "source_line": [line],
            }
            batch.keep("resource_records", columns)
