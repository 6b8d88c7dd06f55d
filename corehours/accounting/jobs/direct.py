"""Reads files into job_runs in memory, without a site."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.jobs.choice import describe_disagreements
from corehours.accounting.jobs.merge import Merge, MergeSettings
from corehours.accounting.jobs.origins import Dump, ranked_origins, writing_order
from corehours.accounting.resources.configuration import Configuration, changes_of_configuration
from corehours.accounting.resources.holdings import Holdings
from corehours.accounting.resources.listings import RECORDS, listing_changes
from corehours.accounting.resources.names import ResourceNames
from corehours.core.database import connect
from corehours.core.errors import InputError
from corehours.core.plugins import running
from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.core.spreading import months_of
from corehours.engine.own_columns.definitions import kept_column, runs_contract
from corehours.engine.validation.quarantine import filing_times, quarantine
from corehours.readers.base import Batch, Reader
from corehours.readers.driver import file_source, joined, read_batches, with_texts
from corehours.readers.registry import failure_notes, owner_of, recognise
from corehours.readers.unsupported import why_unknown
from corehours.schemas import contract
from corehours.schemas.arrow import arrow_schema, conform


@dataclass
class FileReading:
    """The records of one file, joined into a single batch."""

    path: str
    reader: type[Reader]
    batch: Batch
    count_every_row: bool = False

    def table(self, name: str = "job_records") -> pa.Table:
        return self.batch.tables.get(name, arrow_schema(name).empty_table())


def read_file(
    path: Path,
    timezone: str = "UTC",
    settings: ReadingSettings | None = None,
    limits: Limits | None = None,
    validate: bool = True,
) -> FileReading:
    """Reads one file, or raises InputError. Without `validate`, values that are out of range are kept."""
    source = file_source(path, timezone, settings, limits)
    try:
        reader = recognise(source)
        if reader is None:
            raise InputError(why_unknown(source.head) + failure_notes(), 1)
        with running(owner_of(reader), f"{path}: the reader {reader.format}", InputError):
            batch = joined(batch for batch, _ in read_batches(reader, source))
        if validate:
            quarantine([(reader, batch)])
        batch.rejected = list(with_texts(source, batch.rejected))
    except InputError as error:
        raise error.in_file(str(path)) from None
    return FileReading(str(path), reader, batch, source.settings.count_every_row)


def merge_readings(
    readings: list[FileReading],
    cluster: str = "",
    zone: str = "UTC",
    warn: Callable[[str], None] | None = None,
    kept: Mapping[str, str] | None = None,
) -> pa.Table:
    """Returns the rows of `job_runs` that a site with these files would have. `kept` is `keep_columns`."""
    kept = kept or {}
    shape = runs_contract(tuple(kept_column(name, title) for name, title in kept.items()))
    tables = [reading.table() for reading in readings]
    if not any(table.num_rows for table in tables):
        return arrow_schema(shape).empty_table()
    records = pa.concat_tables(tables)
    documents = np.repeat(np.arange(len(tables)), [table.num_rows for table in tables])
    records = records.append_column("document", pa.array(documents))
    schedulers = [reading.reader.scheduler for reading in readings]
    scheduler = next((name for name in schedulers if name != "csv"), "csv")
    dumps = [Dump(n, found.path, found.batch.latest_time) for n, found in enumerate(readings)]
    origins = ranked_origins(dumps, writing_order(dumps))
    with connect(memory=None) as connection:
        connection.register("records", records.append_column("record", pa.array(np.arange(len(records)))))
        every_row = scheduler == "csv" and all(reading.count_every_row for reading in readings)
        merge = Merge(connection, MergeSettings(cluster, scheduler, count_every_row=every_row), origins)
        if warn:
            for message in describe_disagreements(merge.disagreements()):
                warn(message)
        holdings = Holdings(ResourceNames({}, cluster), _configuration(readings))
        pieces = [conform(shape, holdings.completed(batch)) for batch in merge.runs(kept=kept)]
    runs = pa.concat_tables([arrow_schema(shape).empty_table(), *pieces])
    filed = runs.append_column("event_time", runs["finish_time"])
    months, index = months_of(filing_times(contract("job_records"), filed), zone)
    return runs.set_column(
        runs.column_names.index("month"), "month", pc.take(pa.array(months, pa.string()), index)
    )


def _configuration(readings: list[FileReading]) -> Configuration:
    records = {name: pa.concat_tables(reading.table(name) for reading in readings) for name in RECORDS}
    if not any(table.num_rows for table in records.values()):
        return Configuration(
            *(arrow_schema(name).empty_table() for name in ("node_gpus", "resource_definitions"))
        )
    with connect() as connection:
        for name, table in records.items():
            connection.register(name, table)
        connection.register("listing_changes", listing_changes(connection))
        return Configuration(*changes_of_configuration(connection).values())
