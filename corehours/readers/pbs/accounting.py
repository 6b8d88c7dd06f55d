"""The server's accounting log: `MM/DD/YYYY HH:MM:SS;type;id;text`, one file a day.

Q, S, E and R records describe a whole run, and the merge lets the latest stage win. Deletions, suspensions,
checkpoints, phases and the bare Q and R of older servers are fragments, which `assemble` joins.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, positive
from corehours.readers import row_checks
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.pbs import job_values
from corehours.readers.pbs.attributes import Attributes, protect_blanks
from corehours.readers.pbs.reservation_log import read_reservation_records
from corehours.readers.times import possible_instants, wall_clocks
from corehours.readers.torn import whole_records, with_lines_replaced

RESERVATION_TYPES = "UYBKkF"
_JOB_TYPES = "QSERDAMzruceCT"
_WITHOUT_USAGE = {
    "L": "licence count",
    "a": "change of a job's attributes",
    "s": "pruning of a job's nodes",
    "Pp": "provisioning",
}
_CLOCK = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?:\.\d+)?"
_OPENING = rf"{_CLOCK};[A-Za-z];[^;\s]*;"
_RECORD = re.compile(rf"[ \t]*{_CLOCK};[A-Za-z];[^;]*;")
# A user's quoted text, such as an account, may look like a record.
_QUOTED_OR_OPENING = re.compile(rf"""="[^"]*"(?!\S)|='[^']*'(?!\S)|(?P<opening>{_OPENING})""")
_WITH_LAST_ATTRIBUTE = re.compile(r";[ER];.* run_count=\d+ *$")
_STAMP = r"^(\d\d)/(\d\d)/(\d{4}) "
# A last line that ends like this already holds every attribute that is used.
_WHOLE = re.compile(
    rb";[ER];.* resources_used\.walltime=\d+:\d\d:\d\d(?: .*run_count=\d+| account=\S+)? *$"
    rb"|;E;\d+\[\].* run_count=\d+ *$|^[^;]*;[DAKkLr];[^;]+;"
)
_EPOCH_OF_STAMP = {"Q": "qtime", "S": "start", "E": "end", "R": "end"}
_CLOCK_SLACK_SECONDS = 60
# The server may note a start after the job's host has begun to count.
_LATE_START_SECONDS = 10
_LONG_WALLTIME = (
    "a walltime is longer than the time from start to end, so the start and end times were used. This "
    "happens with $wallmult, or after a restart from a checkpoint. No action is needed"
)
_PADDING = "".join(map(chr, range(1, 33)))


class Records(NamedTuple):
    """Lines of the log, split at the first three semicolons."""

    lines: np.ndarray
    # When each was logged, in epoch seconds.
    times: np.ndarray
    types: pa.Array
    ids: pa.Array
    # For `Attributes.from_texts`: a blank inside a value is held as NUL.
    texts: pa.Array

    def of_type(self, letters: str) -> np.ndarray:
        return flags(pc.is_in(self.types, pa.array(list(letters))))

    def where(self, mask: np.ndarray) -> "Records":
        if mask.all():
            return self
        return Records(self.lines[mask], self.times[mask], *(column.filter(mask) for column in self[2:]))


class AccountingLog(LineReader):
    format = "pbs_accounting"
    scheduler = "pbs"
    version = 5

    @classmethod
    def recognises(cls, head: str) -> bool:
        lines = [line for line in head.split("\n", 200)[:200] if line.strip() and not line.startswith("#")]
        found = sum(bool(_RECORD.match(line)) for line in lines)
        return found > 0 and 4 * found >= len(lines)

    def is_whole(self, last_line: bytes) -> bool:
        return len(last_line) < 2**20 and bool(_WHOLE.search(last_line))

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        records = self._records(chunk, batch)
        is_reservation = records.of_type(RESERVATION_TYPES) | (
            records.of_type("A") & flags(pc.match_substring_regex(records.ids, r"^[RSM]\d"))
        )
        self._read_reservations(records.where(is_reservation), batch)

        # Torque also logs a checkpoint after which the job goes on.
        goes_on = records.of_type("C") & flags(pc.equal(records.texts, "Checkpointed"))
        batch.skip("checkpoint of a job that goes on", goes_on.sum())
        is_job = records.of_type(_JOB_TYPES) & ~is_reservation & ~goes_on
        unknown = ~is_job & ~is_reservation & ~goes_on
        for letters, rule in _WITHOUT_USAGE.items():
            batch.skip(rule, records.of_type(letters).sum())
            unknown &= ~records.of_type(letters)
        batch.skip("unknown record type", unknown.sum())
        row_checks.warn_where(
            batch,
            "records of an unknown type were skipped. Check whether those lines are damaged",
            unknown,
            records.lines,
        )
        if is_job.any():
            self._read_jobs(records.where(is_job), batch)
        return batch

    def _read_reservations(self, records: Records, batch: Batch) -> None:
        rows = zip(*(column.tolist() for column in records), strict=True)
        read_reservation_records(rows, self.source.settings.pbs_gpu_resource, batch)

    def _records(self, chunk: Chunk, batch: Batch) -> Records:
        """Counts the chunk's records, and rejects those that lack the three semicolons."""
        text = pa.array([protect_blanks(chunk.data.decode())])
        lines = pc.ascii_trim(pc.split_pattern(text, "\n").flatten()[:-1], _PADDING)
        numbers = chunk.first_line + np.arange(len(lines))
        most = self.source.limits.max_fields
        long = pc.binary_length(lines).to_numpy() >= most
        row_checks.check_field_counts(
            pc.count_substring(lines.filter(long), " ").to_numpy() + 1, most, numbers[long]
        )
        is_record = flags(pc.not_equal(lines, "")) & ~flags(pc.starts_with(lines, "#"))
        if not is_record.all():
            lines, numbers = lines.filter(is_record), numbers[is_record]

        parts = pc.split_pattern(lines, ";", max_splits=3)
        if records := _torn_lines(lines, parts, numbers, batch):
            lines, numbers = with_lines_replaced(lines, numbers, records)
            parts = pc.split_pattern(lines, ";", max_splits=3)
        batch.records += len(lines)
        has_four_fields = pc.list_value_length(parts).to_numpy() == 4
        if not has_four_fields.all():
            for line in numbers[~has_four_fields]:
                batch.reject(
                    line, "the line is not an accounting record, which has the form `date time;type;id;text`"
                )
            parts, numbers = parts.filter(has_four_fields), numbers[has_four_fields]
        stamps, types, ids, texts = (pc.list_element(parts, index) for index in range(4))
        wall = wall_clocks(pc.replace_substring_regex(stamps, _STAMP, r"\3-\1-\2T"))
        return Records(numbers, self._instants(wall, types, texts), types, ids, texts)

    def _instants(self, wall: np.ndarray, types: pa.Array, texts: pa.Array) -> np.ndarray:
        """In a repeated hour the record's own epoch decides, else the stamp of the line before."""
        earlier, later = possible_instants(wall, self.source.timezone)
        times = earlier.copy()
        for row in np.flatnonzero(later > earlier):
            known = times[row - 1] if row else self.state.get("last_stamp", 0)
            name = _EPOCH_OF_STAMP.get(types[row].as_py())
            if name and (own := re.search(rf" {name}=([0-9]{{9,10}})\b", texts[row].as_py())):
                known = int(own[1])
            if earlier[row] < known - _CLOCK_SLACK_SECONDS <= later[row]:
                times[row] = later[row]
        if len(times):
            self.state["last_stamp"] = float(np.nan_to_num(times[-1]))
        return times

    def _read_jobs(self, records: Records, batch: Batch) -> None:
        jobs, ids = Attributes.from_texts(records.texts), job_values.job_ids(records.ids)
        lines, stamp, of_type = records.lines, records.times, records.of_type
        submit, queued, eligible, start, end = (
            _epochs(jobs, name, lines, batch) for name in ("ctime", "qtime", "etime", "start", "end")
        )
        job_values.warn_of_quantities(batch, jobs, lines)
        submit = np.where(np.isnan(submit), queued, submit)
        walltime = jobs.quantity("resources_used.walltime")
        has_ended = of_type("E") | (of_type("R") & jobs.has("end"))
        finish = np.where(has_ended, np.where(np.isnan(end), stamp, end), np.nan)
        # Torque may count the walltime of a job that never started from 1970.
        walltime = np.where(np.isnan(start) & (finish - walltime < submit - 86400), np.nan, walltime)
        start = np.where(np.isnan(start) & (walltime > 0), finish - walltime, start)
        start[of_type("Q")] = np.nan
        started = ~np.isnan(start)
        is_waiting = of_type("Q") & ~np.isnan(submit)
        is_fragment = ~(has_ended | is_waiting | of_type("S"))

        is_cut_short = of_type("E") & ~jobs.has("end") & np.isnan(walltime)
        faults = {
            job_values.NO_JOB_ID: flags(ids.job.is_null()),
            "the record is cut short: it has no end time": is_cut_short,
            "the record has no start time": of_type("Suce") & ~started & ~ids.is_array,
            "the date and time at the start of the line cannot be read": is_fragment & np.isnan(stamp),
        }
        keep = row_checks.reject_faulty(batch, faults, lines)
        # An array's Q stands for its tasks while they wait, and its deletion for those that never start.
        task_range = pc.if_else(ids.is_array & is_waiting, jobs.text("array_indices"), None)
        is_whole_array = flags(pc.match_substring(records.ids, "[]"))
        is_parent = ids.is_array & flags(task_range.is_null()) & ~(of_type("DAM") & is_whole_array)
        batch.skip(job_values.ARRAY_PARENT, (is_parent & keep).sum())
        keep &= ~is_parent
        _check_zone(batch, (stamp - end)[keep], lines[keep])

        states = np.select(
            [of_type("E"), of_type("RC"), of_type("Q"), of_type("DAM")],
            [job_values.end_states(jobs, started), "requeued", "pending", "cancelled"],
            "running",
        )
        # The phase that follows a u record is a run of its own, so some record must be filed at its start.
        stamp = np.where(of_type("uc"), np.fmax(stamp, start), stamp)
        is_long = keep & (walltime > finish - start + _LATE_START_SECONDS) & (finish >= start)
        row_checks.warn_where(batch, _LONG_WALLTIME, is_long, lines)
        is_lost = job_values.lost_walltimes(batch, jobs, np.where(keep, finish - start, np.nan), lines)
        elapsed = np.where(is_long | is_lost, finish - start, walltime)
        columns = job_values.job_columns(batch, jobs, started, self.source.settings, lines) | {
            "job_id": ids.job,
            "task_id": ids.task,
            "task_range": task_range,
            "state": states,
            "scheduler_state": records.types,
            "submit_time": submit,
            "eligible_time": eligible,
            "start_time": np.where(of_type("u"), stamp, start),
            "finish_time": finish,
            "run_seconds": np.where(of_type("S"), 0, elapsed),
            "cpu_seconds": job_values.cpu_seconds(jobs, is_lost),
            "event": pc.if_else(is_fragment, records.types, None),
            "event_time": np.where(is_fragment, stamp, np.nan),
            # The log beats qstat, and a later Q an earlier. An E beats an R of the same second's start,
            # unless it only closes a job that was deleted after that rerun.
            "authority": np.select(
                [is_waiting, of_type("E") & ~np.isnan(walltime), of_type("R")], [stamp, 3, 2], 1
            ),
            "source_line": lines,
        }
        row_checks.keep_jobs_where(batch, columns, keep)


def _torn_lines(
    lines: pa.Array, parts: pa.ListArray, numbers: np.ndarray, batch: Batch
) -> dict[int, list[str]]:
    """Gives the whole records of each row in which one begins after other text."""
    is_suspect = ~flags(pc.match_substring_regex(pc.list_element(parts, 0), f"^{_CLOCK}$"))
    has_semicolon = flags(pc.match_substring_regex(parts.flatten(), ";"))
    is_suspect[pc.list_parent_indices(parts).to_numpy()[has_semicolon]] = True
    records = {}
    for row in np.flatnonzero(is_suspect).tolist():
        text = lines[row].as_py().replace("\0", " ")
        if starts := [found.start() for found in _QUOTED_OR_OPENING.finditer(text, 1) if found["opening"]]:
            own = whole_records(text, starts, _WITH_LAST_ATTRIBUTE.search, numbers[row], batch)
            records[row] = [protect_blanks(f"{record}\n").rstrip() for record in own]
    return records


def _epochs(jobs: Attributes, name: str, lines: np.ndarray, batch: Batch) -> np.ndarray:
    values = jobs.number(name)
    row_checks.warn_unreadable(batch, name, jobs.has(name) & np.isnan(values), lines)
    return positive(values)


def _check_zone(batch: Batch, lag: np.ndarray, lines: np.ndarray) -> None:
    """An end record is stamped as its job ends, so a lag of whole half hours shows a wrong zone."""
    is_shifted = (np.abs(lag) > 900) & (np.abs(lag) < 86400) & (np.abs((lag + 900) % 1800 - 900) <= 2)
    message = (
        "the local times that begin the lines do not match the epoch times inside them. Set the "
        "cluster's timezone in corehours.toml to that of the PBS server"
    )
    row_checks.warn_where(batch, message, is_shifted, lines)
