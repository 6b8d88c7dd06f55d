"""`lsb.acct`, versions 5 to 10: a JOB_FINISH record for each run, resizes, and advance reservations."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from corehours.core.columns import flags, lines_of
from corehours.readers.base import Batch, Chunk, LineReader, as_columns
from corehours.readers.lsf.advance_reservations import reservation_finish
from corehours.readers.lsf.fields import FieldCursor, RecordFields
from corehours.readers.lsf.jobs import job_columns
from corehours.readers.lsf.layout import job_finish
from corehours.readers.lsf.resizes import job_resize
from corehours.readers.reservations import keep_observations
from corehours.readers.row_checks import check_field_counts, keep_jobs_where, reject_faulty
from corehours.readers.torn import whole_records

_OPENING = re.compile(rb'^[ \t]*"([A-Z][A-Z0-9_]+)" +"\d', re.MULTILINE)
# Within a string, where quotes are doubled, this cannot occur.
_LATER_OPENING = re.compile(r'"(?:JOB|EVENT)_[A-Z_]+" +"\d+\.\d+" +\d{9,10} ')
_TYPES = (b"JOB_FINISH", b"JOB_RESIZE", b"EVENT_ADRSV_FINISH")
# Records are split into fields this many bytes at a time, since splitting takes far more memory.
_SLICE_BYTES = 2**22
_PADDING = bytes(range(33))


class LsfAccounting(LineReader):
    format = "lsf_acct"
    scheduler = "lsf"
    version = 7

    @classmethod
    def recognises(cls, head: str) -> bool:
        """lsb.events and lsb.stream have records of the same form, but mostly of other types."""
        types = _OPENING.findall(head.encode())
        return 2 * sum(kind in _TYPES for kind in types) > len(types)

    def boundary(self, data: bytes) -> int:
        """A record with a string still open may go on in the next line."""
        start = len(data)
        while start > 0:
            start = data.rfind(b"\n", 0, start - 1) + 1
            if _OPENING.match(data, start):
                text = data[start:].decode()
                last = max((found.start() for found in _LATER_OPENING.finditer(text)), default=0)
                return start if text.count('"', last) % 2 else len(data)
        return len(data)

    def is_whole(self, last_line: bytes) -> bool:
        version = re.match(rb'"JOB_FINISH" +"(\d{1,3}\.\d{0,9})', last_line)
        if not version or last_line.count(b'"') % 2:
            return False
        fields = FieldCursor(last_line + b"\n")
        fields.skip()
        by_version = job_finish(fields)["is_complete"]
        return bool(by_version[max((v for v in by_version if v <= float(version[1])), default=5)][0])

    def parse(self, chunk: Chunk) -> Batch:
        batch, records, lines, size = Batch(), [], [], 0
        for line, record in _records(self._lines(chunk, batch)):
            batch.records += 1
            if record is None:
                batch.reject(line, "a quotation mark is not closed; the record may be cut short")
                continue
            records.append(record)
            lines.append(line)
            if (size := size + len(record)) > _SLICE_BYTES:
                self._read(records, np.array(lines), batch)
                records, lines, size = [], [], 0
        if records:
            self._read(records, np.array(lines), batch)
        return batch

    def _lines(self, chunk: Chunk, batch: Batch) -> Iterator[tuple[int, bytes]]:
        """Yields the lines with their numbers, and the whole records of a torn line one by one."""
        texts = lines_of(chunk.data)
        has_one_type = pc.equal(pc.count_substring_regex(texts, '_[A-Z]+" +"[0-9]'), 1)
        is_plain = flags(
            pc.and_(pc.match_substring_regex(texts, '^"JOB_FINISH" "[0-9]'), has_one_type)
        ).tolist()
        for row, line in enumerate(chunk.data.split(b"\n")[:-1]):
            number = chunk.first_line + row
            if is_plain[row]:
                yield number, line
                continue
            text = line.decode()
            starts = [found.start() for found in _LATER_OPENING.finditer(text, 1)]
            for record in whole_records(text, starts, lambda own: self.is_whole(own.encode()), number, batch):
                yield number, record.encode()

    def _read(self, records: list[bytes], lines: np.ndarray, batch: Batch) -> None:
        fields = FieldCursor(b"\n".join([*records, b""]))
        check_field_counts(fields.remaining(), self.source.limits.max_fields, lines)
        types = fields.text()
        is_job = flags(pc.equal(types, "JOB_FINISH"))
        self._read_others(((types[n].as_py(), records[n], lines[n]) for n in np.flatnonzero(~is_job)), batch)
        if not is_job.any():
            return
        fields.keep_only(is_job)
        job, lines = job_finish(fields), lines[is_job]
        faults = {
            "the record is cut short, or its lists of hosts are not as long as they say": ~job["is_aligned"],
            "the job id is not a number": ~((job["jobId"] >= 0) & (job["jobId"] < 2**53)),
            "the record's time is not a number": np.isnan(job["eventTime"]),
            "the start time is not a number": np.isnan(job["startTime"]),
        }
        keep = reject_faulty(batch, faults, lines)
        columns = job_columns(job | {"line": lines, "is_kept": keep}, self.source.settings, batch)
        keep_jobs_where(batch, columns, keep)

    def _read_others(self, records: Iterable[tuple[str | None, bytes, int]], batch: Batch) -> None:
        resizes, observations, reservations = [], [], 0
        for kind, record, line in records:
            fields, place = RecordFields(record.decode()), {"source_line": int(line)}
            try:
                if kind == "JOB_RESIZE":
                    resizes.append(job_resize(fields, self.source.settings) | place)
                elif kind == "EVENT_ADRSV_FINISH":
                    if periods := reservation_finish(fields, self.source.timezone):
                        observations += [period | place for period in periods]
                        reservations += 1
                        batch.vouch_for(periods[0]["time"])
                    else:
                        batch.skip("an advance reservation that had not been active")
                elif re.fullmatch(r"[A-Z][A-Z0-9_]+", kind or ""):
                    batch.skip("unknown record type")
                    batch.warn(
                        "records of an unknown type were skipped. Check whether those lines are damaged", line
                    )
                else:
                    raise ValueError(
                        'the line is not an lsb.acct record, which begins with its type, such as "JOB_FINISH"'
                    )
            except ValueError as error:
                batch.reject(line, str(error))
        if resizes:
            batch.keep("job_records", as_columns(resizes))
        if observations:
            keep_observations(batch, observations, reservations)


def _records(lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes | None]]:
    """Yields each record as one line, or None where its quotes do not pair. A string may hold line ends."""
    held: list[bytes] = []
    first = 0
    for number, line in lines:
        is_odd = line.count(b'"') % 2
        if held and _OPENING.match(line):
            yield first, None
            held = []
        if held:
            held.append(line)
            if is_odd:
                yield first, b";".join(held)
                held = []
        elif is_odd and _OPENING.match(line):
            first, held = number, [line]
        elif line.startswith(b'"') or (line.strip(_PADDING) and not line.startswith(b"#")):
            yield number, None if is_odd else line
    if held:
        yield first, None
