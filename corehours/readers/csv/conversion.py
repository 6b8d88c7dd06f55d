"""From the rows of a CSV or Parquet file to job records."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from corehours.readers.base import Batch, Source
from corehours.readers.csv.folders import folder_columns, with_folder_columns
from corehours.readers.csv.kept_columns import further_columns
from corehours.readers.csv.mapped_header import MappedHeader
from corehours.readers.csv.mapping import ColumnMapping
from corehours.readers.csv.records import job_records, warn_of_repeats
from corehours.readers.csv.values import Values
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.header import Header
from corehours.readers.tables.rows import Rows
from corehours.readers.tables.typed import is_text


class Conversion:
    """Raises InputError if the header, which is at `line`, lacks a column or does not fit the mapping.

    `all_rows` goes through the file from its beginning.
    """

    def __init__(
        self, source: Source, header: Header, line: int, head: str, all_rows: Callable[[], Iterable[Rows]]
    ) -> None:
        self._source, self._all_rows = source, all_rows
        self._folders = folder_columns(source.name)
        self._mappings: dict[Header, ColumnMapping] = {}
        if not self._mapping(header, line):
            header.check(line)
        self._conventions = Conventions(header.delimiter, head, self._examples, source.settings)

    def _mapping(self, header: Header, line: int) -> ColumnMapping | None:
        if isinstance(header, MappedHeader) and header not in self._mappings:
            self._mappings[header] = ColumnMapping(header, line, self._source.timezone, self._folders)
        return self._mappings.get(header)

    def _examples(self) -> Iterator[Rows]:
        for rows in self._all_rows():
            yield rows._replace(cells={name: cells for name, cells in rows.cells.items() if is_text(cells)})
            if mapping := self._mapping(rows.header, int(rows.lines[0]) - 1):
                yield from mapping.examples(rows)

    @property
    def kind(self) -> Hashable:
        """Files of one kind have the same rows converted alike, as long as no value is ambiguous."""
        conventions = self._conventions
        return (
            conventions.delimiter,
            conventions.trusts_points,
            self._source.timezone,
            id(self._source.settings),
        )

    def add(self, rows: Rows, *batches: Batch, is_first: bool) -> None:
        """There is a batch for each of the rows' files."""
        settings, failures = self._source.settings, dict[int, str]()
        if mapping := self._mapping(rows.header, int(rows.lines[0]) - 1):
            rows, failures = mapping.apply(rows, self._conventions, is_first)
        if self._folders:
            rows = with_folder_columns(rows, self._folders, settings.keep_columns)
        values = Values(rows, self._conventions, self._source.timezone, failures)
        columns = job_records(values)
        if not settings.count_every_row:
            warn_of_repeats(values, columns)
        if (further := further_columns(values, settings.keep_columns)) is not None:
            columns["further_columns"] = further
        values.report(batches, columns)
