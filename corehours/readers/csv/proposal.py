"""Proposes a column mapping for a table of jobs, from the titles and values at its beginning."""

import re
from dataclasses import dataclass, field
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from corehours.core.database import identifier
from corehours.readers.csv.folders import folder_columns
from corehours.readers.tables.dates import read_times
from corehours.readers.tables.durations import read_clocks
from corehours.readers.tables.header import DELIMITERS, MOST_TITLE_LINES, column_key, split_cells
from corehours.readers.tables.numbers import read_numbers
from corehours.readers.tables.parquet import layout_in
from corehours.readers.tables.values import NULL_WORDS

_WHEN = "(job|t|time|date)?({})(time|timestamp|ts|at|on|date|datetime)?(utc|epoch|unix)?(s|sec|ms|us|ns)?"
_HOW_LONG = "(job)?({})(time)?(s|secs?|seconds|ms|mins?|minutes|h|hrs?|hours)?"
_AMOUNT = "(n|num|numberof|total|max)?{asked}({0})(count)?{asked}({1})?"
_CORES = "cores?|v?cpus?|cpucores|processors?|procs?|slots|millicores"
_GPUS = "gpus?"
_MEMORY = "mem|memory|ram"
# Amounts that may be given for each host or core, in place of the whole job.
_PARTS = {"num_cores": _CORES, "num_gpus": _GPUS, "max_mem_gb": _MEMORY}
_PER = {"num_hosts": "(per)?(node|host)", "num_cores": "(per)?(cpu|core|slot)"}
# As Kubernetes writes cores and memory.
_MILLI = re.compile(r"[\d.]+m?")
_SIZE = re.compile(r"[\d.]+ ?([kKMGT]i?)?B?")
_SIZES = "[kmgt]i?b?|bytes"


def _amounts(names: str, units: str = "") -> tuple[str, ...]:
    """What was allocated goes before what was asked for."""
    kinds = ("(alloc|allocated)?", "(req|requested|request|plan|limit|used)?")
    return tuple(_AMOUNT.format(names, units, asked=kind) for kind in kinds)


# Patterns for `column_key` of a title, the likeliest first.
_TITLES = {
    "job_id": ("job(id|number|no|nr)(raw)?", "job|id|(pod|run|batch|workload|instance)(id|name|uid)|uuid"),
    "task_id": ("array(task)?(id|index|idx)", "task(id|index|number)|procid"),
    "submit_time": (_WHEN.format("submit|submitted|submission|created?|creation|queued?|q|arrival|arrived"),),
    "start_time": (_WHEN.format("start|started|begin|began|launch|launched"), _WHEN.format("scheduled|run")),
    "finish_time": (
        _WHEN.format("end|ended|finish|finished|completed?|completion|stop|stopped"),
        _WHEN.format("deletion|deleted|terminated|cleanup|inactive"),
    ),
    "wait_time": (_HOW_LONG.format("wait|waited|waiting|queuewait|queued?|pend|pending"),),
    "run_time": (_HOW_LONG.format("run|ran|elapsed|duration"), _HOW_LONG.format("wall|wallclock(used)?")),
    "time_limit_seconds": (
        _HOW_LONG.format("timelimit|(wall|wallclock|walltime|time)(req|requested|limit)"),
        _HOW_LONG.format("(req|requested)(wall|wallclock|time)"),
    ),
    "num_cores": _amounts(_CORES, "milli|m"),
    "num_hosts": _amounts("nodes?|hosts?"),
    "num_gpus": _amounts(_GPUS),
    "max_mem_gb": _amounts(_MEMORY, _SIZES),
    "user_name": ("user(name)?|owner|login", "userid|uid|submitter|submittedby"),
    "account": ("account(name|id)?|bank", "allocation|namespace|costcent(er|re)|dept|department"),
    "project": ("project(name|id)?",),
    "group_name": ("group(name)?",),
    "queue": ("(job)?(queue|partition)(name)?",),
    "qos": ("qos",),
    "state": ("(job)?(state|status)", "(pod)?phase|result"),
    "exit_status": ("(exit|return)(code|status)|rc",),
    "job_name": ("(job)?name",),
    "gpu_model": ("gpu(model|type|spec)",),
}
# In Memory/CPU, the last part is not what the column holds.
_PREFIX = re.compile(r"^.*\.(\w+/)?(?=\w+$)")
_TIMES = ("submit_time", "start_time", "finish_time")
_SPANS = ("wait_time", "run_time", "time_limit_seconds")
_COUNTS = ("task_id", "num_cores", "num_hosts", "num_gpus", "max_mem_gb", "exit_status")
_TO_SECONDS = {"ms$": " / 1000", "min(ute)?s?$": " * 60", "(h|hrs?|hours)$": " * 3600"}
_SECONDS_IN = {"": 1, " / 1000": 0.001, " * 60": 60, " * 3600": 3600}
_TO_GIB = {"k": " / 1024^2", "m": " / 1024", "g": "", "t": " * 1024", "b": " / 1024^3"}
_ORIGIN = "TIMESTAMPTZ '2020-01-01 00:00:00Z'"
_KEYWORDS = ("end", "limit")
_WHOLE_JOB = ", for the whole job"


@dataclass
class Proposal:
    titles: tuple[str, ...]
    columns: dict[str, str] = field(default_factory=dict)
    # By key, what the user must check.
    doubts: dict[str, str] = field(default_factory=dict)
    count_every_row: bool = False


class _Sample(NamedTuple):
    title: str
    cells: list[str]
    kind: Literal["number", "clock", "time", "text", "empty"]
    numbers: np.ndarray

    @property
    def sql(self) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", self.title, re.ASCII) and self.title.lower() not in _KEYWORDS
        return self.title if is_plain else identifier(self.title)


def _possible_order(date: str) -> str:
    return "dmy" if int(re.split("[-/.]", date)[0]) > 12 else "mdy"


def _possible_mark(text: str) -> str:
    return "." if "." in text else ","


def _sample(title: str, cells: list[str]) -> _Sample:
    texts = pa.array([cell for cell in cells if cell.lower() not in NULL_WORDS], pa.string())
    if not len(texts):
        return _Sample(title, cells, "empty", np.zeros(1))
    numbers = read_numbers(texts, _possible_mark)
    if np.isnan(numbers).mean() < 0.5:
        return _Sample(title, cells, "number", numbers[~np.isnan(numbers)])
    if np.isnan(read_clocks(texts)).mean() < 0.5:
        return _Sample(title, cells, "clock", np.zeros(1))
    is_time = np.isnan(read_times(texts, _possible_order).seconds).mean() < 0.5
    return _Sample(title, cells, "time" if is_time else "text", np.zeros(1))


def _has_units(name: str, sample: _Sample) -> bool:
    pattern = {"num_cores": _MILLI, "max_mem_gb": _SIZE}.get(name)
    cells = [cell for cell in sample.cells if cell.lower() not in NULL_WORDS]
    return bool(pattern and all(map(pattern.fullmatch, cells)) and any(cell[-1].isalpha() for cell in cells))


def _fits(name: str, sample: _Sample) -> bool:
    if name in _TIMES:
        return sample.kind in ("time", "number", "empty")
    if name in _SPANS:
        return sample.kind == "clock" or (sample.kind == "number" and sample.numbers.max() < 1e9)
    if _has_units(name, sample):
        return True
    return sample.kind == "number" if name in _COUNTS else sample.kind != "empty"


def _places(titles: tuple[str, ...], name: str) -> list[int]:
    return _matching(titles, column_key(name), *_TITLES[name])


def _matching(titles: tuple[str, ...], *patterns: str) -> list[int]:
    """Whole titles go before the last parts of those such as container.vcpus and nvidia.com/gpu."""
    whole, last = map(column_key, titles), (column_key(_PREFIX.sub("", title)) for title in titles)
    return [
        at
        for keys in (list(whole), list(last))
        for pattern in patterns
        for at, key in enumerate(keys)
        if re.fullmatch(pattern, key)
    ]


def _table(head: str) -> tuple[tuple[str, ...], list[list[str]]] | None:
    """The first line that has the title of a time and of two more known columns, and the rows below it."""
    lines, layout = head.split("\n"), layout_in(head)
    for number, line in enumerate(lines[:MOST_TITLE_LINES], 1):
        for delimiter in (mark for mark in DELIMITERS if line.count(mark) > 1):
            titles = tuple(cell.strip() for cell in split_cells(line, delimiter)[0])
            known = {name for name in _TITLES if _places(titles, name)}
            if len(known) > 2 and known.intersection(_TIMES):
                # The last line may be cut short.
                rows = (split_cells(row, delimiter)[0] for row in lines[number:-1] or lines[number:])
                own = layout.titles if layout else titles
                return own, [row[: len(own)] for row in rows if len(row) == len(titles)]
    return None


def propose_mapping(head: str, path: str = "") -> Proposal | None:
    """None unless the table has an id, and enough times to tell when its jobs ran."""
    if not (table := _table(head)) or not table[1]:
        return None
    folders = {title: value or "" for title, value in folder_columns(path).items() if title not in table[0]}
    titles, rows = (*table[0], *folders), [[*row, *folders.values()] for row in table[1]]

    def column(at: int) -> _Sample:
        return _sample(titles[at] or f"column{at}", [row[at].strip() for row in rows])

    found: dict[str, _Sample] = {}
    for name in _TITLES:
        taken = {sample.title for sample in found.values()}
        samples = (column(at) for at in _places(titles, name) if titles[at] not in taken)
        if sample := next((sample for sample in samples if _fits(name, sample)), None):
            found[name] = sample
    proposal = Proposal(titles)
    if "job_id" not in found:
        others = [found.pop("job_name")] if "job_name" in found else []
        others += [
            column(at) for at, title in enumerate(titles) if re.fullmatch("(.*id)?", column_key(title))
        ]
        if not (unique := [own for own in others if len(set(own.cells)) == len(rows)]):
            return None
        # Kubernetes' uid is the pod's, not the user's.
        found = {name: own for name, own in found.items() if own.title != unique[0].title}
        found["job_id"] = unique[0]
        proposal.doubts["job_id"] = "no two jobs may have the same"
    _doubt_run_time(proposal, found)
    _add_times(proposal, found)
    if not {"start_time", "finish_time"} <= proposal.columns.keys():
        return None
    for name in found.keys() - set(_TIMES):
        proposal.columns[name] = _value(proposal, name, found[name])
    for (name, words), (whole, per) in product(_PARTS.items(), _PER.items()):
        places = _matching(titles, f"(n|num|req)?({words})({_SIZES})?{per}({_SIZES})?")
        is_missing = name not in proposal.columns and whole in proposal.columns and whole != name
        if is_missing and places and _fits(name, column(places[0])):
            each = column(places[0])
            amount = _value(proposal, name, each, re.sub(per, "", column_key(each.title)))
            count = proposal.columns[whole]
            count = found[whole].sql if count in titles else count
            proposal.columns[name] = f"{each.sql if amount == each.title else amount} * {count}"
            proposal.doubts[name] = proposal.doubts.get(name, "").removesuffix(_WHOLE_JOB) or "multiplied out"
    proposal.columns = {name: proposal.columns[name] for name in _TITLES if name in proposal.columns}
    proposal.count_every_row = _has_shared_ids(found)
    return proposal


def _unit_of_span(sample: _Sample) -> str:
    key = column_key(sample.title)
    return next((sql for pattern, sql in _TO_SECONDS.items() if re.search(pattern, key)), "")


def _doubt_run_time(proposal: Proposal, found: dict[str, _Sample]) -> None:
    """A wall time may be the limit, and a duration in any unit. The start and the finish can tell."""
    if not (run := found.get("run_time")):
        return
    unit = _unit_of_span(run)
    if not {"start_time", "finish_time"} <= found.keys():
        if run.kind == "number" and not unit and not re.search("(s|sec)$", column_key(run.title)):
            proposal.doubts["run_time"] = "taken to be the time that the job ran, in seconds"
        elif "wall" in column_key(run.title):
            proposal.doubts["run_time"] = "taken to be the time that the job ran, not its limit"
        return
    start, finish = (_seconds(found[name]) for name in _TIMES[1:])
    span, ran = finish - start, _seconds(run) * (_SECONDS_IN[unit] if run.kind == "number" else 1)
    is_known = (span > 0) & (ran > 0)
    if is_known.any() and np.isclose(ran, span, rtol=0.05, atol=2)[is_known].mean() <= 0.5:
        del found["run_time"]
        proposal.columns["run_time"] = "NULL"
        proposal.doubts["run_time"] = f"{run.title} is left out, as it is not the finish minus the start"


def _seconds(sample: _Sample) -> np.ndarray:
    """For each row. Times without a zone are taken as UTC, which will do for their differences."""
    texts = pa.array(sample.cells, pa.string())
    if sample.kind == "time":
        return read_times(texts, _possible_order).seconds
    if sample.kind == "clock":
        return read_clocks(texts)
    return read_numbers(texts, _possible_mark) / float(f"1e{_digits_below_seconds(sample)}")


def _digits_below_seconds(sample: _Sample) -> int:
    return next((digits for digits in (9, 6, 3) if sample.numbers.max() > 3e8 * 10**digits), 0)


def _add_times(proposal: Proposal, found: dict[str, _Sample]) -> None:
    instants = {}
    for name in filter(found.__contains__, _TIMES):
        sample = found[name]
        instants[name], proposal.columns[name] = sample.sql, sample.title
        latest = sample.numbers.max()
        if sample.kind != "number" or (np.median(sample.numbers) > 36526 and latest < 58441 and latest % 1):
            continue  # These may be Excel's day numbers, which the reader knows.
        if latest < 1e8:
            instants[name] = f"{_ORIGIN} + to_seconds({sample.sql})"
            proposal.doubts[name] = "seconds from a moment that the file does not state"
        else:
            scale = f" / 1e{digits}" if (digits := _digits_below_seconds(sample)) else ""
            instants[name] = f"to_timestamp({sample.sql}{scale})"
        if not 1e8 <= latest < 1e13:
            proposal.columns[name] = instants[name]
    for earlier, span, name in zip(_TIMES, _SPANS, _TIMES[1:], strict=False):
        if name not in instants and earlier in instants and span in found:
            sample = found[span]
            length = (
                sample.sql if sample.kind == "clock" else f"to_seconds({sample.sql}{_unit_of_span(sample)})"
            )
            proposal.columns[name] = instants[name] = f"{instants[earlier]} + {length}"


def _value(proposal: Proposal, name: str, sample: _Sample, key: str = "") -> str:
    key, factor = key or column_key(sample.title), ""
    if _has_units(name, sample) and name == "num_cores":
        proposal.doubts[name] = "parts of a core are rounded up"
        return f"ceil(replace({sample.sql}, 'm', 'e-3')::DOUBLE)"
    if _has_units(name, sample):
        # Slurm's 4G and Kubernetes' 4Gi are both 4 GiB.
        proposal.doubts[name] = f"K, M and G are taken as powers of 1024, a bare number as bytes{_WHOLE_JOB}"
        number, letter = (f"regexp_extract({sample.sql}, '{part}')" for part in ("[0-9.]+", "[kKMGT]"))
        return f"{number}::DOUBLE * 1024^(strpos('-KMGT', upper({letter})) - 4)"
    if name in _SPANS and sample.kind == "number":
        factor = _unit_of_span(sample)
        if not factor and not re.search("(s|sec)$", key) and name == "time_limit_seconds":
            proposal.doubts[name] = "taken to be in seconds"
    elif name == "max_mem_gb":
        unit = re.search(f"({_SIZES})$", re.sub("mem(ory)?|ram|req(uest(ed)?)?|limit|count", "-", key))
        largest = sample.numbers.max()
        guess = "bytes" if largest > 1e8 else "MiB" if largest > 2048 else "GiB"
        factor = _TO_GIB[(unit[0] if unit else guess)[0].lower()]
        if not unit:
            proposal.doubts[name] = f"taken to be in {guess}{_WHOLE_JOB}"
    elif name == "num_cores" and (re.search("milli|m$", key) or (sample.numbers % 1).any()):
        proposal.doubts[name] = "parts of a core are rounded up"
        return f"ceil({sample.sql}{' / 1000' if re.search('milli|m$', key) else ''})"
    return sample.sql + factor if factor else sample.title


def _has_shared_ids(found: dict[str, _Sample]) -> bool:
    """Whether rows that would count as one run end at different times."""
    keys = [found[name].cells for name in ("job_id", "task_id", "submit_time", "start_time") if name in found]
    ends = found["finish_time" if "finish_time" in found else "run_time"].cells
    runs = {row for row in zip(*keys, ends, strict=True) if row[-1].lower() not in NULL_WORDS}
    return len({run[:-1] for run in runs}) < len(runs)
