"""The hosts of LSF: their slots and states from bhosts, their memory from lshosts, and their GPUs."""

import re
from collections import Counter

from corehours.core.amounts import Amount, amounts_text
from corehours.readers.base import Batch
from corehours.readers.keyvalue import blocks
from corehours.readers.lsf.listings import HostListing, HostNames, Row, quantity
from corehours.readers.lsf.usage_strings import gib_per
from corehours.readers.snapshots import Lines

# A host that is closed because it is in use, or to save power, can still take work.
_STATES = {
    **dict.fromkeys(("ok", "ok_powered", "closed_power"), "up"),
    **dict.fromkeys(("closed_full", "closed_excl", "closed_cu_excl", "closed_busy"), "up"),
    **dict.fromkeys(("closed_adm", "closed_lock", "closed_wind", "closed_ego", "closed_rc"), "drained"),
    **dict.fromkeys(("unavail", "unreach", "unlicensed", "closed_lim"), "down"),
}
# The lines of a host's further GPUs have no name.
_NAMED = re.compile(r"\S| *[^\s0-9]")
_GPU = re.compile(r"\s+(?:[0-9]+|-)\s+(\S+)\s+\S.*")


class BatchHosts(HostListing):
    format = "lsf_bhosts"
    header = re.compile(r" *HOST_NAME +STATUS +(?:\S+ +)*?MAX\b")
    contract = "node_records"

    def rows(self, header: str, lines: Lines, is_partial: bool, batch: Batch) -> list[Row]:
        rows, names, headings = [], HostNames(header, batch), header.split()
        for number, text in lines:
            cells = text.split()
            if cells[0] == "lost_and_found":
                batch.skip("place for the jobs of removed hosts")
            elif len(cells) != len(headings):
                batch.reject(
                    number, "the line does not have the header's columns; bhosts -w -X lists each host"
                )
            else:
                host = dict(zip(headings, cells, strict=True))
                try:
                    # With no limit on its slots, a host has the CPUs that lshosts gives.
                    row = {"cores": quantity(host["MAX"]), "state": _state(host, number, batch)}
                except ValueError as error:
                    batch.reject(number, f"the host cannot be read: {error}")
                    continue
                node = names.distinct(cells[0], number)
                rows.append(row | {"node": node, "scheduler_state": host["STATUS"], "source_line": number})
        return rows


def _state(host: dict[str, str], line: int, batch: Batch) -> str:
    status = host["STATUS"].lower()
    if status in _STATES:
        return _STATES[status]
    if not status.startswith("closed"):
        raise ValueError(f"the status {host['STATUS']!r} is not known")
    batch.warn(
        "the listing does not say why a host is closed, so the host counts as drained if it has no "
        "jobs. Collect `bhosts -w`, which gives the reason",
        line,
    )
    return "up" if quantity(host.get("NJOBS", "-")) else "drained"


class StaticHosts(HostListing):
    format = "lsf_lshosts"
    lists_every_host = True
    header = re.compile(r" *HOST_NAME +(?:\S+ +)*?ncpus +(?:\S+ +)*?maxmem\b")
    closing = re.compile(r"\)\s*$")

    def rows(self, header: str, lines: Lines, is_partial: bool, batch: Batch) -> list[Row]:
        rows, names = [], HostNames(header, batch)
        headings = header.partition("RESOURCES")[0].split()
        for number, text in lines:
            cells = text.partition(" (")[0].split()
            host = dict(zip(headings, cells, strict=False))
            if len(cells) != len(headings):
                batch.reject(number, "the line does not have the header's columns")
            elif host.get("server") == "No":
                batch.skip("client host")
            else:
                try:
                    cores, memory = quantity(host["ncpus"]), quantity(host["maxmem"], gib_per("M"))
                except ValueError as error:
                    batch.reject(number, f"the host cannot be read: {error}")
                    continue
                row = _details(self.format, names.distinct(cells[0], number), number)
                # A host that does not answer shows no sizes, and keeps those that it had.
                rows.append(
                    row | {"cores": cores, "memory_gb": memory, "is_partial": None in (cores, memory)}
                )
        return rows


class HostGpus(HostListing):
    """lshosts -gpu and bhosts -gpu, which have a line for each GPU."""

    format = "lsf_gpus"
    header = re.compile(r"(?i) *HOST_NAME +(?:gpu_)?id +(?:gpu_)?model\b")

    def rows(self, header: str, lines: Lines, is_partial: bool, batch: Batch) -> list[Row]:
        rows, names = [], HostNames(header, batch)
        for block in blocks(lines, _NAMED):
            line, first = block[0]
            name = first.split()[0]
            texts = [first.lstrip().removeprefix(name), *(text for _, text in block[1:])]
            models = [gpu[1] for text in texts if (gpu := _GPU.fullmatch(text))]
            if len(models) < len(block) or not _NAMED.match(first):
                for number, _ in block:
                    batch.reject(number, "one of this host's lines lacks the GPU's id or model")
            elif is_partial and block[-1] == lines[-1]:
                batch.skip("last host of a listing that may be incomplete", len(block))
            else:
                gpus = [
                    Amount("gpu", n, "gpu", model) for model, n in Counter(models).items() if model != "-"
                ]
                row = _details(self.format, names.distinct(name, line), line)
                rows.append(row | {"amounts": amounts_text(gpus), "is_partial": False})
        return rows


def _details(listing: str, node: str, line: int) -> Row:
    return {"listing": listing, "node": node, "is_lower_bound": False, "source_line": line}
