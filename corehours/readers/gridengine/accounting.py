"""The colon-separated `accounting` and `reporting` files of every product and version."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, numbers
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.gridengine.advance_reservations import RECORD_TYPES, colon_record, keep_logged
from corehours.readers.gridengine.colon_lines import ColonLines, record_lines
from corehours.readers.gridengine.records import LOGGED_EVENTS, ROUTINE_EVENT, keep_accounts, keep_job_logs
from corehours.readers.gridengine.reporting import skip_others, vouch_for_log_times
from corehours.readers.gridengine.torn_lines import REPORT_TYPES, THROUGH_ARID, torn_accounts, torn_reports
from corehours.readers.torn import with_lines_replaced

# Positions from 0. `category` follows at 39, and may itself hold colons.
_BEFORE_CATEGORY = {
    **{"qname": 0, "hostname": 1, "group": 2, "owner": 3, "job_name": 4, "job_number": 5, "account": 6},
    **{"submission_time": 8, "start_time": 9, "end_time": 10, "failed": 11, "exit_status": 12},
    **{"ru_wallclock": 13, "ru_utime": 14, "ru_stime": 15, "ru_maxrss": 16, "ru_minflt": 21, "ru_majflt": 22},
    **{"ru_nswap": 23, "ru_inblock": 24, "ru_oublock": 25, "ru_msgsnd": 26, "ru_msgrcv": 27, "project": 31},
    **{"department": 32, "granted_pe": 33, "slots": 34, "task_number": 35, "cpu": 36, "mem": 37, "io": 38},
}
_CATEGORY = 39
_AFTER_CATEGORY = {"pe_taskid": 1, "maxvmem": 2, "arid": 3}
_FEWEST_FIELDS = 43
_MOST_COLONS_IN_CATEGORY = 100
_JOB_LOG = {
    **{"time": 2, "event": 3, "job_number": 4, "task_number": 5, "pe_taskid": 6, "user": 8},
    **{"submission_time": 12, "job_name": 13, "owner": 14, "group": 15, "project": 16, "department": 17},
    "account": 18,
}
_JOB_LOG_FIELDS = 20
_HEADER = re.compile(r"# Version: .*\n#\s*\n# DO NOT MODIFY THIS FILE MANUALLY")
_ACCOUNT = re.compile(r"(?:[^:\n]*:){5}\d+:[^:\n]*:-?\d+:(?:\d+:){4}-?\d+:(?:[^:\n]*:){29}")
_REPORT = re.compile(rf"\d{{9,16}}:(?:{'|'.join(REPORT_TYPES)}):")


def _has_line(head: str, pattern: re.Pattern[str]) -> bool:
    return any(pattern.match(line.strip()) for line in head.split("\n")[:200])


class GridEngineAccounting(LineReader):
    format = "gridengine_accounting"
    scheduler = "gridengine"
    version = 4

    @classmethod
    def recognises(cls, head: str) -> bool:
        return not _has_line(head, _REPORT) and (_has_line(head, _ACCOUNT) or bool(_HEADER.match(head)))

    def is_whole(self, last_line: bytes) -> bool:
        line = last_line.decode().strip()
        line = re.sub(r"^\d{9,16}:acct:", "", line)
        return bool(_ACCOUNT.match(line) and re.search(THROUGH_ARID, line.split(":", _CATEGORY)[-1]))

    # Each line says which of the two files it is from, so one that was first seen empty is still read right.
    def parse(self, chunk: Chunk) -> Batch:
        texts, lines = record_lines(chunk)
        batch, split = Batch(), ColonLines(texts, lines, self.source.limits)
        is_report = _is_report(split)
        records = torn_accounts(texts, split, np.flatnonzero(~is_report), lines, batch)
        if is_report.any():
            records |= torn_reports(texts, split, np.flatnonzero(is_report), lines, batch)
        if records:
            texts, lines = with_lines_replaced(texts, lines, records)
            split = ColonLines(texts, lines, self.source.limits)
            is_report = _is_report(split)
        batch.records += len(lines)
        rows = np.arange(len(lines))
        self._accounts(batch, split, rows[~is_report], lines, 0)
        if is_report.any():
            self._reports(batch, split, rows[is_report], lines)
        return batch

    def _reports(self, batch: Batch, split: ColonLines, rows: np.ndarray, lines: np.ndarray) -> None:
        kinds = split.field(rows, 1)
        is_account, is_log = (flags(pc.equal(kinds, kind)) for kind in ("acct", "job_log"))
        self._accounts(batch, split, rows[is_account], lines, 2)
        logs = _long_enough(batch, split, rows[is_log], lines, _JOB_LOG_FIELDS)
        is_routine = ~flags(pc.is_in(split.field(logs, _JOB_LOG["event"]), LOGGED_EVENTS))
        batch.skip(ROUTINE_EVENT, is_routine.sum())
        logs = logs[~is_routine]
        keep_job_logs(batch, {name: split.field(logs, at) for name, at in _JOB_LOG.items()}, lines[logs])
        is_reservation = flags(pc.is_in(kinds, pa.array(RECORD_TYPES)))
        booked = rows[is_reservation]
        texts = split.joined(booked, 0, split.counts[booked]).to_pylist()
        keep_logged(batch, zip(lines[booked].tolist(), map(colon_record, texts), strict=True), {})
        others = ~(is_account | is_log | is_reservation)
        skip_others(batch, kinds.filter(others), lines[rows[others]])
        vouch_for_log_times(batch, split.field(rows, 0))

    def _accounts(
        self, batch: Batch, split: ColonLines, rows: np.ndarray, lines: np.ndarray, shift: int
    ) -> None:
        rows = _long_enough(batch, split, rows, lines, _FEWEST_FIELDS + shift)
        ends = _category_ends(split, rows, shift)
        for row in rows[ends == 0]:
            batch.reject(
                lines[row],
                "the record is damaged or cut short: iow, pe_taskid and maxvmem do not follow the category",
            )
        rows, ends = rows[ends > 0], ends[ends > 0]
        if not len(rows):
            return
        fields = {name: split.field(rows, at + shift) for name, at in _BEFORE_CATEGORY.items()}
        fields |= {name: split.field(rows, ends + at) for name, at in _AFTER_CATEGORY.items()}
        fields["category"] = split.joined(rows, _CATEGORY + shift, ends)
        if shift:
            fields["time"] = split.field(rows, 0)
        keep_accounts(batch, fields, lines[rows], self.source.settings.gridengine_gpu_resource)


class Reporting(GridEngineAccounting):
    format = "gridengine_reporting"

    @classmethod
    def recognises(cls, head: str) -> bool:
        return _has_line(head, _REPORT)


def _is_report(split: ColonLines) -> np.ndarray:
    first = split.field(np.arange(len(split.counts)), 0)
    return (
        flags(pc.ascii_is_decimal(first)) & flags(pc.greater(pc.binary_length(first), 8)) & (split.counts > 2)
    )


def _long_enough(
    batch: Batch, split: ColonLines, rows: np.ndarray, lines: np.ndarray, least: int
) -> np.ndarray:
    short = split.counts[rows] < least
    for row in rows[short]:
        batch.reject(lines[row], f"the record needs at least {least} fields and has {split.counts[row]}")
    return rows[~short]


def _category_ends(split: ColonLines, rows: np.ndarray, shift: int) -> np.ndarray:
    """Finds the position of `iow`, or 0. Versions append fields, so it cannot be counted from the right."""
    first = _CATEGORY + shift + 1
    ends, unsettled = np.zeros(len(rows), np.int64), np.arange(len(rows))
    for position in range(first, first + _MOST_COLONS_IN_CATEGORY):
        unsettled = unsettled[split.counts[rows[unsettled]] > position + 2]
        if not len(unsettled):
            break
        iow, task, maxvmem = (split.field(rows[unsettled], position + step) for step in range(3))
        fits = _is_task_name(task) & ~np.isnan(numbers(iow)) & ~np.isnan(numbers(maxvmem))
        ends[unsettled[fits]] = position
        unsettled = unsettled[~fits]
    # Where only iow or maxvmem is damaged, pe_taskid is still in its usual place.
    unsettled = np.flatnonzero(ends == 0)
    ends[unsettled[_is_task_name(split.field(rows[unsettled], first + 1))]] = first
    return ends


def _is_task_name(column: pa.Array) -> np.ndarray:
    found = flags(pc.equal(column, "NONE")).copy()
    found[~found] = flags(
        pc.match_substring_regex(column.filter(~found), r"^\d+\.[\w.-]*[A-Za-z_.-][\w.-]*$")
    )
    return found
