"""`qhost`, plain or with -q, -F, -j or -xml: the hosts, their slots and queues, and what is free."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from corehours.core.amounts import Amount, amounts_text
from corehours.readers.base import Batch
from corehours.readers.gridengine.commands import ERRORS
from corehours.readers.gridengine.complexes import host_amounts, model_on_host, pool_amounts
from corehours.readers.gridengine.quantities import GIB, amount
from corehours.readers.gridengine.xml_output import elements, has_root, is_closed, is_xml
from corehours.readers.snapshots import Lines, Snapshot, SnapshotReader, without_labels

_HEADER = re.compile(r"\s*HOSTNAME\s+ARCH\s+NCPU\s")
_QUEUE = re.compile(r"\s+(\S+)\s+[BIPCN]+\s+(?:\d+/)?(\d{1,9})/(\d{1,9})\s*([A-Za-z]*)\s*$")
_RESOURCE = re.compile(r"\b([gh][cfl]):([\w.-]+)=(.*\S)")
_XML_NAMES = {"num_proc": "NCPU", "load_avg": "LOAD", "np_load_avg": "NLOAD", "mem_total": "MEMTOT"}


class _Queue(NamedTuple):
    name: str
    slots: float
    state_letters: str


@dataclass
class _Host:
    line: int
    name: str
    values: dict[str, str]
    queues: list[_Queue] = field(default_factory=list)
    # By Grid Engine's two letters: h for the host or g for global, then fixed, consumable or load value.
    resources: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def amounts(self, letters: str, gpu_resource: str | None) -> list[Amount]:
        model = model_on_host(self.resources["hl"] | self.resources["hf"])
        return list(host_amounts(self.resources[letters], gpu_resource, model))

    def gpus(self, letters: str, gpu_resource: str | None) -> list[Amount]:
        return [found for found in self.amounts(letters, gpu_resource) if found.kind == "gpu"]

    @property
    def slots(self) -> float | None:
        processors = amount(self.values.get("NCPU", ""))
        if not self.queues:
            return processors
        # Queues that together exceed the processors share them.
        sizes = [queue.slots for queue in self.queues]
        return max(*sizes, min(sum(sizes), processors or 0))

    @property
    def state(self) -> str:
        states = [queue.state_letters for queue in self.queues]
        load = self.values.get("LOAD", self.values.get("NLOAD"))
        if load == "-" or (states and all("u" in letters for letters in states)):
            return "down"
        return "drained" if states and all(set(letters) & set("dDE") for letters in states) else "up"


class Qhost(SnapshotReader):
    format = "gridengine_qhost"
    scheduler = "gridengine"
    version = 4
    errors = ERRORS
    opening = re.compile(r"\s*<host[\s>]|[^\s<]")
    last_line = re.compile(r".*</qhost>")
    selection = re.compile(r"\bqhost\b[^|;]* -[hl] ")

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(_HEADER.match(without_labels(head))) or has_root(head, "qhost")

    def is_whole_record(self, lines: Lines, start: int) -> bool:
        """A host in the text is whole if it has as many lines as the one before, and its last is finished."""
        last = lines[-1][1]
        if last.lstrip().startswith("<"):
            return "</host>" in last
        above = [index for index in range(start) if not lines[index][1][:1].isspace()]
        # The header, its rule and the pseudo-host global show nothing of a host's lines.
        is_as_long = len(above) > 3 and start - above[-1] == len(lines) - start
        return is_as_long and (
            start == len(lines) - 1 or (bool(_QUEUE.match(last)) and last.endswith(" " * 9))
        )

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        rejected, is_unclosed = len(batch.rejected), is_xml(snapshot) and not is_closed(snapshot, "qhost")
        found = list(_xml_hosts(snapshot, batch) if is_xml(snapshot) else _text_hosts(snapshot, batch))
        hosts = [host for host in found if host.name != "global"]
        batch.skip("the pseudo-host global", len(found) - len(hosts))
        gpu_resource = self.source.settings.gridengine_gpu_resource
        sizes = [amount(host.values.get("MEMTOT", "")) for host in hosts]
        if unsized := [host.line for host in hosts if host.slots is None]:
            batch.warn(
                "a host gives no number of processors. Collect `qhost -q`, which also gives its slots",
                unsized[0],
                len(unsized),
            )
        fixed = [host.gpus("hf", gpu_resource) for host in hosts]
        columns = {
            "node": [host.name or None for host in hosts],
            "time": snapshot.taken.epoch,
            "time_is_estimate": snapshot.taken.is_estimate,
            "cores": [host.slots for host in hosts],
            "gpus": [gpus[0].amount if gpus else None for gpus in fixed],
            "amounts": [amounts_text(gpus) for gpus in fixed],
            "queues": [_listed(f"{q.name}={q.slots:.0f}" for q in host.queues if q.slots) for host in hosts],
            "memory_gb": [size / GIB if size else None for size in sizes],
            "state": [host.state for host in hosts],
            "scheduler_state": [_listed(queue.state_letters for queue in host.queues) for host in hosts],
            "is_partial": snapshot.is_partial or is_unclosed or len(batch.rejected) > rejected,
            "source_line": [host.line for host in hosts],
        }
        batch.keep("node_records", columns)
        self._keep_free_amounts(found, snapshot, batch)

    def _keep_free_amounts(self, hosts: list[_Host], snapshot: Snapshot, batch: Batch) -> None:
        """Of a consumable, qhost prints only what is free. A load sensor's count of GPUs may be that too."""
        gpu_resource = self.source.settings.gridengine_gpu_resource
        free: list[tuple[str | None, int, str | None]] = [
            (
                host.name,
                host.line,
                amounts_text(host.amounts("hc", gpu_resource) + host.gpus("hl", gpu_resource)),
            )
            for host in hosts
            if host.name not in ("global", "")
        ]
        # Every host repeats the global values.
        if pools := {name: value for host in hosts for name, value in host.resources["gc"].items()}:
            free.append((None, hosts[0].line, amounts_text(pool_amounts(pools, gpu_resource))))
        if rows := [row for row in free if row[2]]:
            nodes, lines, amounts = map(list, zip(*rows, strict=True))
            columns = {
                "time": snapshot.taken.epoch,
                "time_is_estimate": snapshot.taken.is_estimate,
                "listing": self.format,
                "node": nodes,
                "amounts": amounts,
                "is_lower_bound": True,
                "source_line": lines,
            }
            batch.keep("resource_records", columns, records=0)


def _listed(words: Iterable[str]) -> str | None:
    return ",".join(sorted(set(filter(None, words)))) or None


def _text_hosts(snapshot: Snapshot, batch: Batch) -> Iterator[_Host]:
    names: list[str] = []
    host = None
    for line, text in snapshot.lines:
        words = text.split()
        if _HEADER.match(text):
            names = words
        elif not text.strip("- \t"):
            continue
        elif not text[0].isspace():
            batch.records += 1
            host = _Host(line, words[0], dict(zip(names, words, strict=False)))
            if len(words) == len(names):
                yield host
            else:
                batch.reject(line, f"the host has {len(words)} columns, but the header has {len(names)}")
        elif host and (queue := _QUEUE.match(text)):
            host.queues.append(_Queue(queue[1], int(queue[3]), queue[4]))
        elif host and (resource := _RESOURCE.search(text)):
            host.resources[resource[1]][resource[2]] = resource[3]


def _xml_hosts(snapshot: Snapshot, batch: Batch) -> Iterator[_Host]:
    for line, element in elements(snapshot, "host", batch):
        values = {_XML_NAMES.get(v.get("name", ""), ""): v.text or "" for v in element.iter("hostvalue")}
        host = _Host(line, element.get("name", ""), values)
        for queue in element.iter("queue"):
            facts = {value.get("name"): value.text or "" for value in queue}
            slots = amount(facts.get("slots", "")) or 0
            host.queues.append(_Queue(queue.get("name", ""), slots, facts.get("state_string", "")))
        for resource in element.iter("resourcevalue"):
            host.resources[resource.get("dominance", "")][resource.get("name", "")] = resource.text or ""
        yield host
