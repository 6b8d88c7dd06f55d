"""Slot ads from condor_status, which give the pool's capacity."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.plugins import Amount, Batch, amounts_text
from corehours.readers.htcondor.classads import AdReader, Ads
from corehours.readers.htcondor.holdings import BUILT_IN
from corehours.readers.htcondor.json_syntax import JsonLinesSyntax, JsonSyntax
from corehours.readers.htcondor.long_syntax import LongSyntax

_READ = frozenset((
    *("name", "machine", "machineresources", "state", "absent", "draining", "dynamicslot"),
    *("cudadevicename", "lastheardfrom", "mycurrenttime"),
))  # fmt: skip
_DEVICE_NAME = r'(?i)\bDeviceName = "(?P<model>[^"]+)"'
# Options that list only some machines. Every machine has a slot that is not dynamic.
_SELECTION = re.compile(
    r"\s-(?:avail|claimed|run|absent|offline|direct|limit|gpus|const(?!\S* DynamicSlot =!= true))"
)
_INCOMPLETE = (
    "the snapshot is damaged or cut short, so machines that are missing from it do not count as removed. "
    "Take the snapshot again"
)
Slot = dict[str, Any]


class MachineAds(AdReader):
    """A large pool's snapshot takes many chunks, so its machines wait in `state` until it ends."""

    is_snapshot = True
    late_attribute = "totalmemory"

    @classmethod
    def is_own_kind(cls, names: Collection[str]) -> bool:
        return "machine" in names and "totalcpus" in names and "qdate" not in names

    @classmethod
    def is_read(cls, name: str) -> bool:
        return name in _READ or name.startswith(("total", "gpus_"))

    def read_ads(self, ads: Ads, batch: Batch) -> None:
        for slot in _slots(ads):
            if not slot["machine"] or slot["cores"] is None:
                self.reject(slot["line"], "the ad has no valid Machine or TotalCpus", batch)
                continue
            batch.records += 1
            if slot["is_dynamic"]:
                batch.skip("dynamic slot")
                continue
            batch.kept += 1
            name = slot["name"] or slot["machine"]
            # Without labels, only a slot that comes again shows where the next snapshot begins.
            if slot["name"] and name in self.state.get("slots", ()) and not self.state.get("time"):
                self.end_output(batch)
            self.state.setdefault("slots", {})[name] = slot

    def end_output(self, batch: Batch) -> None:
        if slots := list(self.state.get("slots", {}).values()):
            stated = self.state.get("time") or max(slot["time"] or 0 for slot in slots)
            time, is_estimate = (stated, False) if stated else self.source.taken
            by_machine = defaultdict(list)
            for slot in slots:
                by_machine[slot["machine"]].append(slot)
            nodes = [_node(own) for own in by_machine.values()]
            is_partial = bool(
                self.state.get("is_damaged") or _SELECTION.search(self.state.get("command") or "")
            )
            if self.state.get("is_damaged"):
                batch.warn(_INCOMPLETE, slots[0]["line"])
            columns = {name: [node[name] for node in nodes] for name in nodes[0]}
            moment = {"time": time, "time_is_estimate": is_estimate, "is_partial": is_partial}
            batch.keep("node_records", columns | moment, records=0)
            batch.vouch_for(None if is_estimate else time)
        super().end_output(batch)


class CondorMachines(MachineAds, LongSyntax):
    format = "htcondor_status"


class CondorMachinesJson(MachineAds, JsonSyntax):
    format = "htcondor_status_json"


class CondorMachinesJsonLines(MachineAds, JsonLinesSyntax):
    format = "htcondor_status_jsonl"


def _slots(ads: Ads) -> list[Slot]:
    columns = {
        "line": ads.lines,
        **{name: ads.text(name) for name in ("name", "machine", "state")},
        "is_alone": ads.number("totalslots") == 1,
        "cores": ads.number("totalcpus"),
        "gpus": ads.number("totalgpus"),
        "memory_gb": ads.number("totalmemory") / 1024,
        "model": pc.coalesce(ads.text("gpus_devicename"), ads.text("cudadevicename")),
        "is_absent": ads.is_true("absent"),
        "is_draining": ads.is_true("draining"),
        "is_dynamic": ads.is_true("dynamicslot"),
        "time": np.fmax(ads.number("lastheardfrom"), ads.number("mycurrenttime")),
    }
    slots: list[Slot] = pa.table(
        {key: pa.array(own, from_pandas=True) for key, own in columns.items()}
    ).to_pylist()
    listed = [(text or "").lower().split() for text in ads.text("machineresources").to_pylist()]
    totals = {name: ads.number(f"total{name}") for name in set().union(*listed) - set(BUILT_IN)}
    for index, (slot, names) in enumerate(zip(slots, listed, strict=True)):
        slot["resources"] = {
            name: float(totals[name][index]) for name in names if name in totals and totals[name][index] > 0
        }
        slot["devices"] = {}
    # Each GPU has a nested ad, which alone names its model where a machine's GPUs differ.
    devices = {code: name for name, code in ads.names.items() if name.startswith("gpus_")}
    places = np.flatnonzero(np.isin(ads.codes, list(devices)))
    (models,) = pc.extract_regex(ads.values.take(places), _DEVICE_NAME).flatten()
    for place, model in zip(places, models.to_pylist(), strict=True):
        if model:
            slots[ads.owners[place]]["devices"][devices[ads.codes[place]]] = model
    return slots


def _node(slots: list[Slot]) -> dict[str, Any]:
    # Each slot repeats the totals of its startd. A machine has several of those if they are glideins.
    by_startd = defaultdict(list)
    for slot in slots:
        # Before release 9.7, a startd's only slot had the startd's name, with no slot1@ before it.
        name = slot["name"] or slot["machine"]
        by_startd[name if slot["is_alone"] else name.split("@", 1)[-1]].append(slot)
    startds = [own[0] for own in by_startd.values()]
    models, resources = Counter[str](), Counter[str]()
    for own in by_startd.values():
        models.update(_gpu_models(own))
        resources.update(own[0]["resources"])
    amounts = [Amount("gpu", count, "gpu", model or None) for model, count in models.items() if any(models)]
    memories = [startd["memory_gb"] for startd in startds]
    return {
        "node": slots[0]["machine"],
        "cores": round(sum(startd["cores"] for startd in startds)),
        "gpus": float(sum(startd["gpus"] or 0 for startd in startds)),
        "memory_gb": None if None in memories else sum(memories),
        "amounts": amounts_text([*amounts, *(Amount(*entry) for entry in resources.items())]),
        "state": _state(slots),
        "scheduler_state": ",".join(sorted({slot["state"] for slot in slots} - {None})) or None,
        "source_line": slots[0]["line"],
    }


def _gpu_models(slots: list[Slot]) -> dict[str, int]:
    """Of one startd. Those of unknown model are under the empty name."""
    total = round(slots[0]["gpus"] or 0)
    devices = {name: model for slot in slots for name, model in slot["devices"].items()}
    if len(devices) == total:
        return Counter(devices.values())
    named = {slot["model"] for slot in slots} - {None}
    return {named.pop() if len(named) == 1 else "": total} if total else {}


def _state(slots: list[Slot]) -> str:
    """A machine that sleeps to save power is up, as it can be woken for a job."""
    if all(slot["is_absent"] for slot in slots):
        return "down"
    is_closed = all(slot["is_draining"] or slot["state"] in ("Drained", "Owner") for slot in slots)
    return "drained" if is_closed else "up"
