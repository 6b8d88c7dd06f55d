"""`accounting.jsonl` and `reporting.jsonl` of Open Cluster Scheduler and Gridware Cluster Scheduler."""

import json
import re
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate, islice
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags
from corehours.core.database import connect, literal
from corehours.core.errors import limit_error
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.gridengine.advance_reservations import RECORD_TYPES, keep_logged
from corehours.readers.gridengine.colon_lines import record_lines
from corehours.readers.gridengine.records import RUSAGE, keep_accounts, keep_job_logs
from corehours.readers.gridengine.reporting import skip_others, vouch_for_log_times
from corehours.readers.torn import whole_records

# These are read as text, so that a value which is not a number can be told from a missing one.
_JOB = dict.fromkeys(
    (
        *("time", "job_number", "task_number", "submission_time", "pe_taskid"),
        *("job_name", "owner", "group", "project", "department", "account"),
    ),
    "VARCHAR",
)
_TOTALS = dict.fromkeys(("cpu", "mem", "io", "maxvmem"), "DOUBLE")
_ACCOUNT = {
    **_JOB,
    **dict.fromkeys(
        ("start_time", "end_time", "slots", "qname", "hostname", "granted_pe", "category"), "VARCHAR"
    ),
    **dict.fromkeys(("failed", "exit_status", "arid"), "DOUBLE"),
    # The totals moved from usage.usage to usage.eusage in 9.0.6.
    "usage": {
        "rusage": dict.fromkeys(("ru_wallclock", *RUSAGE), "DOUBLE"),
        "usage": _TOTALS,
        "eusage": _TOTALS,
    },
}
_JOB_LOG = _JOB | dict.fromkeys(("event_time", "event", "user"), "VARCHAR")
_TYPE = r'"type"\s*:\s*"(?P<type>\w*)"'
_HAS_TYPE = re.compile(rb'ype"')
_REPORT = re.compile(r'\s*\{\s*"time"\s*:\s*\d{15,16}\s*,\s*"type"\s*:\s*"\w+"')
_OPENING = re.compile(r'\{\s*"')
_MOST_OBJECTS = 100
_STRING = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"?')


def _is_account(line: str) -> bool:
    return line.lstrip().startswith("{") and all(
        f'"{key}"' in line for key in ("job_number", "qname", "slots")
    )


def _is_report(line: str) -> bool:
    return bool(_REPORT.match(line) or (_is_account(line) and re.search(_TYPE, line)))


class JsonAccounting(LineReader):
    format = "gridengine_accounting_json"
    scheduler = "gridengine"
    version = 4

    @classmethod
    def recognises(cls, head: str) -> bool:
        lines = head.split("\n")[:200]
        return any(map(_is_account, lines)) and not any(map(_is_report, lines))

    @cached_property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        return connect()

    def is_whole(self, last_line: bytes) -> bool:
        return _is_object(last_line.decode())

    def parse(self, chunk: Chunk) -> Batch:
        texts, lines = record_lines(chunk)
        self._check_depth(texts, lines)
        batch, has_types = Batch(), bool(_HAS_TYPE.search(chunk.data))
        parted: list[tuple[int, str]] = []
        for line, text in self._read(texts, lines, has_types, batch):
            if starts := _later_records(text):
                parted += [(line, record) for record in whole_records(text, starts, _is_object, line, batch)]
            else:
                batch.add_rejected(line, _fault(text))
        if parted:
            numbers, records = zip(*sorted(parted), strict=True)
            for line, text in self._read(pa.array(records), np.array(numbers), has_types, batch):
                batch.add_rejected(line, _fault(text))
        return batch

    def _read(
        self, texts: pa.Array, lines: np.ndarray, has_types: bool, batch: Batch
    ) -> list[tuple[int, str]]:
        """Reads the lines that are JSON objects, and gives the others back."""
        is_object = np.ones(len(lines), bool)

        def fields_of(rows: np.ndarray, shape: Mapping[str, Any]) -> dict[str, pa.Array]:
            fields, is_object[rows] = _fields(self._connection, texts.filter(rows), shape)
            return fields

        kinds = pa.nulls(len(lines), pa.string())
        if has_types:
            kinds = pc.struct_field(pc.extract_regex(texts, _TYPE), 0)
            vouch_for_log_times(batch, pc.struct_field(pc.extract_regex(texts, r'^\{"time":(?P<t>\d+)'), 0))
        is_plain = flags(kinds.is_null())
        is_account, is_log = (flags(pc.equal(kinds, kind)) for kind in ("acct", "job_log"))
        for rows, logged in ((is_plain, False), (is_account, True)):
            if rows.any():
                fields, kept = fields_of(rows, _ACCOUNT), lines[rows & is_object]
                time = fields.pop("time")
                if logged:
                    fields["time"] = time
                keep_accounts(batch, _with_usage(fields), kept, self.source.settings.gridengine_gpu_resource)
        if is_log.any():
            fields, kept = fields_of(is_log, _JOB_LOG), lines[is_log & is_object]
            keep_job_logs(batch, fields | {"time": pc.coalesce(fields["event_time"], fields["time"])}, kept)
        is_reservation = flags(pc.is_in(kinds, pa.array(RECORD_TYPES)))
        is_object[is_reservation] = list(map(_is_object, texts.filter(is_reservation).to_pylist()))
        booked = is_reservation & is_object
        records = zip(lines[booked].tolist(), map(json.loads, texts.filter(booked).to_pylist()), strict=True)
        keep_logged(batch, records, self.state.setdefault("reservation_ids", {}))
        others = ~(is_plain | is_account | is_log | is_reservation)
        # A record that is skipped may be torn too, and hide one that is wanted.
        if others.any():
            fields_of(others, {"time": "VARCHAR"})
        skip_others(batch, kinds.filter(others & is_object), lines[others & is_object])
        batch.records += int(is_object.sum())
        return list(zip(lines[~is_object].tolist(), texts.filter(~is_object).to_pylist(), strict=True))

    def _check_depth(self, texts: pa.Array, lines: np.ndarray) -> None:
        deepest = self.source.limits.max_json_depth
        _, offsets, data = texts.buffers()
        # Setting bit 5 turns [ into {.
        openings = np.flatnonzero(np.frombuffer(data or b"", np.uint8) | 32 == ord("{"))
        ends = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
        for row in np.flatnonzero(np.diff(np.searchsorted(openings, ends)) > deepest):
            brackets = re.findall(r"[][{}]", _STRING.sub("", texts[row].as_py()))
            if any(depth > deepest for depth in accumulate(1 if b in "[{" else -1 for b in brackets)):
                raise limit_error(
                    f"JSON is nested more than {deepest} deep", "max_json_depth", int(lines[row])
                )


class JsonReporting(JsonAccounting):
    format = "gridengine_reporting_json"

    @classmethod
    def recognises(cls, head: str) -> bool:
        return any(map(_is_report, head.split("\n")[:200]))


def _with_usage(fields: dict[str, pa.Array]) -> dict[str, pa.Array]:
    usage = fields.pop("usage")
    fields |= {name: pc.struct_field(usage, ["rusage", name]) for name in ("ru_wallclock", *RUSAGE)}
    for name in _TOTALS:
        fields[name] = pc.coalesce(*(pc.struct_field(usage, [group, name]) for group in ("eusage", "usage")))
    return fields | {"category": pc.fill_null(fields["category"], "")}


def _fields(
    connection: duckdb.DuckDBPyConnection, texts: pa.Array, shape: Mapping[str, Any]
) -> tuple[dict[str, pa.Array], np.ndarray]:
    """Gives the columns of the texts that are objects, and the mask of those."""
    connection.register("lines", pa.table({"text": texts}))
    query = f"SELECT from_json(text, {literal(json.dumps(shape))}) FROM lines"
    try:
        objects = connection.sql(query).to_arrow_table()[0].combine_chunks()
    except duckdb.InvalidInputException:
        checked = query.replace("(text,", "(CASE WHEN json_valid(text) THEN text END,", 1)
        objects = connection.sql(checked).to_arrow_table()[0].combine_chunks()
    is_object = flags(objects.is_valid())
    if not is_object.all():
        objects = objects.filter(is_object)
    return dict(zip(shape, objects.flatten(), strict=True)), is_object


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _later_records(text: str) -> list[int]:
    """Where the record begins that ends a torn line. The objects within a record have neither of its keys."""
    for found in islice(_OPENING.finditer(text, 1), _MOST_OBJECTS):
        rest = text[found.start() :]
        if _is_object(rest) and json.loads(rest).keys() & {"job_number", "type"}:
            return [found.start()]
    return []


def _fault(text: str) -> str:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        return f"the line is not valid JSON: {getattr(error, 'msg', 'a value is too large')}"
    return "the line is not valid JSON" if isinstance(found, dict) else "the line is not a JSON object"
