"""Updates the Delta tables to match the site's published tables, one commit for each table that differs."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake.exceptions import DeltaError

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.executors import in_two_threads
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.outputs.delta.location import Location, parse_location, without_keys
from corehours.outputs.delta.source import WHOLE, Contents, PublishedRows, public_schema
from corehours.outputs.delta.table import TargetTable
from corehours.outputs.publisher import Sent
from corehours.schemas import Contract, Field
from corehours.store.views import require_published

# deltalake puts a coloured arrow before each cause of an error.
_NEXT_CAUSE = re.compile(r"\s*\x1b\[31m↳\x1b\[0m\s*")
LOG = Contract(
    "publish_log",
    "The version of each table that belongs to the last complete publish. It is written after them all.",
    "table",
    (
        Field("table_name", "string", "The table or view."),
        Field("version", "integer", "Its Delta version."),
        Field("sent_time", "datetime", "When the publish ended."),
        Field("site", "string", "The folder of the site that published it."),
    ),
)


def copy_to_delta(site: Site, address: str, everything: bool = False) -> Sent:
    location, source = parse_location(address, site), PublishedRows(require_published(site))
    keep_hours = math.ceil(min(site.keep_superseded_days, 36_500) * 24)
    copy = _DeltaCopy(site, location, source, keep_hours, everything)
    try:
        copy.run()
    except (DeltaError, OSError, ValueError, duckdb.Error, pa.ArrowException, _ForeignFolder) as error:
        cause = " ".join(without_keys(_NEXT_CAUSE.sub(": ", str(error))).split()).rstrip(".")
        # Raise outside the handler: a chained error would reach Dagster's log, and may show a key.
        failure = CorehoursError(
            f"publishing to {location.root} failed: {cause}\n"
            "The local warehouse is complete, and the next run sends what the Delta tables lack."
        )
    else:
        return copy.sent
    raise failure


class _ForeignFolder(Exception):
    pass


def _publishes_to(site: Site, location: Location) -> bool:
    """Goes by its settings alone, since this process's variables may not be that site's."""
    try:
        address = site.settings.publish.delta
        return address is not None and parse_location(address, site).root == location.root
    except (CorehoursError, OSError):
        return False


class _DeltaCopy:
    def __init__(
        self, site: Site, location: Location, source: PublishedRows, keep_hours: int, everything: bool
    ) -> None:
        self.site, self.location, self.source = site, location, source
        self.keep_hours, self.everything = keep_hours, everything
        self.sent = Sent(location.root)

    def run(self) -> None:
        self.location.prepare()
        log = TargetTable(self.location, LOG.name)
        tables = [TargetTable(self.location, name) for name in self.source.contracts]
        if foreign := [table.name for table in (*tables, log) if table.is_foreign]:
            raise _ForeignFolder(
                f"it has a folder {foreign[0]} that corehours did not make; move or delete it"
            )
        logged = pa.table(log.delta.scan()).to_pylist() if log.delta and log.contents else []
        for other in {Path(row["site"]) for row in logged if "site" in row} - {self.site.root}:
            self._take_over_from(Site(other))
        self.sent.rows = sum(in_two_threads(self._update, tables))
        self._remove_vanished({row["table_name"] for row in logged})
        self._write_log(log, tables)
        # Only now, so that the versions which the log names can always be read.
        for table in (*tables, log):
            table.vacuum()

    def _take_over_from(self, other: Site) -> None:
        """A site that was moved or restored goes on, but a copy must not replace its original's rows."""
        if _publishes_to(other, self.location):
            raise ConfigError(
                f"nothing was sent to {self.location.root}, since the site in {other.root} publishes there; "
                "change or remove delta under [publish] in one of the two"
            )
        if not Path(self.location.root).is_relative_to(self.site.root):
            self.sent.notes.append(
                f"Warning: {self.location.root} was last written by the site in {other.root}. "
                "If that site still runs, the two will replace each other's rows."
            )

    def _update(self, table: TargetTable) -> int:
        """Returns the number of rows sent."""
        contract, rows = self.source.contracts[table.name], 0
        held = None if self.everything else table.contents
        wanted = self.source.contents(contract)
        if not held or (held.layout, held.is_partitioned) != (wanted.layout, wanted.is_partitioned):
            rows = self._send(table, contract, wanted, None)
        elif changed := {
            m for m in wanted.months | held.months if wanted.months.get(m) != held.months.get(m)
        }:
            rows = self._send(table, contract, wanted, changed if wanted.is_partitioned else None)
        table.set_properties(contract.description, self.keep_hours)
        return rows

    def _send(self, table: TargetTable, contract: Contract, wanted: Contents, months: set[str] | None) -> int:
        batches = self.source.batches(
            contract, [month for month in wanted.months if not months or month in months]
        )
        counts: list[int] = []
        failures: list[BaseException] = []

        def counting() -> Iterator[pa.RecordBatch]:
            try:
                for batch in batches:
                    counts.append(batch.num_rows)
                    yield batch
            except Exception as error:
                failures.append(error)
                raise

        try:
            rows = pa.RecordBatchReader.from_batches(public_schema(contract), counting())
            table.write(rows, wanted, months, contract.description)
        except DeltaError as error:
            # deltalake reports a failure to read the rows as its own, with a traceback in the message.
            raise (failures[0] if failures else error) from None
        self.sent.months[table.name] = months or set(wanted.months) or {WHOLE}
        return sum(counts)

    def _remove_vanished(self, logged: set[str]) -> None:
        """Such as a view that the site has deleted. Its rows would otherwise pass for current ones."""
        for name in logged - self.source.contracts.keys():
            table = TargetTable(self.location, name)
            if table.delta and not table.is_foreign:
                self.location.remove(name)

    def _write_log(self, log: TargetTable, tables: list[TargetTable]) -> None:
        versions = {table.name: table.version for table in tables}
        folder, now = str(self.site.root), datetime.now(UTC)
        wanted = Contents(fingerprint(LOG.fields), {WHOLE: fingerprint(versions, folder)})
        # A table that was lost and written again may have the same version as before.
        if self.sent.months or log.contents != wanted:
            columns = [
                list(versions),
                list(versions.values()),
                [now] * len(versions),
                [folder] * len(versions),
            ]
            log.write(pa.table(columns, schema=public_schema(LOG)).to_reader(), wanted, None, LOG.description)
        log.set_properties(LOG.description, self.keep_hours)
