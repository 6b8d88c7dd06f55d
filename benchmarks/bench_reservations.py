"""Synthetic hourly `pbs_rstat -f` dumps of 20 daily reservations: reading them, and following them."""

from collections.abc import Iterator
from pathlib import Path
from time import asctime, gmtime

from benchmarks.harness import Result, measure
from corehours.accounting.jobs.direct import read_file
from corehours.accounting.reservations.monthly_timelines import build_timelines
from corehours.readers.registry import readers
from corehours.store.catalogue import Key
from corehours.store.parquet import read_parts, write_part

_FIRST, _HOUR, _DAY = 1_767_225_600, 3600, 86400
_RESERVATIONS = 20
_BLOCK = """Resv ID: S{number}.head
Reserve_Name = nightly{number}
Reserve_Owner = ann@login1
reserve_state = {state}
reserve_start = {start}
reserve_end = {end}
reserve_duration = 7200
queue = S{number}
Resource_List.ncpus = 64
Resource_List.select = 2:ncpus=32:mem=64gb
resv_nodes = (a{number}:ncpus=32:mem=67108864kb)+(b{number}:ncpus=32:mem=67108864kb)
Authorized_Users = ann@login1
server = head
ctime = Thu Jan 01 00:00:00 2026
Variable_List = PBS_TZID=UTC
reserve_rrule = FREQ=DAILY;COUNT=1000
reserve_index = {index}

"""


def _dump(taken: int) -> str:
    blocks = [f"### {taken} pbs_rstat -f\n"]
    for number in range(_RESERVATIONS):
        index = (taken - _FIRST - (number + 2) * _HOUR) // _DAY + 1
        start = _FIRST + index * _DAY + number * _HOUR
        times = {"start": asctime(gmtime(start)), "end": asctime(gmtime(start + 2 * _HOUR))}
        state = "RESV_RUNNING" if start <= taken else "RESV_CONFIRMED"
        blocks.append(_BLOCK.format(number=number, state=state, index=index + 1, **times))
    return "".join(blocks)


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    hours = 24 * (2 if quick else 90)
    path = scratch / "rstat.txt"
    path.write_text("".join(_dump(_FIRST + hour * _HOUR) for hour in range(hours)))
    readings = []
    readers()  # Importing them is no part of reading.
    reading = measure(lambda: readings.append(read_file(path, validate=False)))
    splitting = measure(lambda: [line.partition(" = ") for line in path.read_text().splitlines()])
    yield Result("Read pbs_rstat -f blocks", reading, hours * _RESERVATIONS, "splitting its lines", splitting)

    part = write_part(scratch, "reservation_records", Key(), [readings[0].table("reservation_records")])
    assert part
    following = measure(lambda: build_timelines([part], [], _FIRST + hours * _HOUR, "UTC", "UTC"))
    loading = measure(lambda: read_parts("reservation_records", [part]).to_pylist())
    yield Result("Follow reservations", following, hours * _RESERVATIONS, "loading every record", loading)
