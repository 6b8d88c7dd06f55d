"""What a reader is given, what it must give back, and the two kinds of reader."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO, ClassVar, NamedTuple

import pyarrow as pa

from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.readers.text import HEAD_BYTES, normalise
from corehours.schemas.arrow import conform

# The contracts' bounds on a time: 1980 and 2060.
EARLIEST_TIME, LATEST_TIME = 315_532_800, 2_840_140_800


def is_plausible(epoch: Any) -> Any:
    """Takes one time or an array of them."""
    return (epoch >= EARLIEST_TIME) & (epoch < LATEST_TIME)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in set().union(*rows)}


class Moment(NamedTuple):
    epoch: float
    is_estimate: bool


@dataclass(frozen=True)
class Source:
    """A file as a reader sees it."""

    name: str
    # Opens the file from the given offset: decompressed, and as text if it was UTF-16, .xlsx or Parquet.
    open_at: Callable[[int], BinaryIO]
    timezone: str = "UTC"
    settings: ReadingSettings = field(default_factory=ReadingSettings)
    limits: Limits = field(default_factory=Limits)
    # For a snapshot with no label line and no time inside: the time in its path, else its modification time.
    taken: Moment = Moment(0, True)  # noqa: RUF009
    # What grep put before each line. It is removed from `head` and from chunks.
    prefix: re.Pattern[bytes] | None = None
    # The number of the line at offset 0, where this is only a section of a file.
    first_line: int = 1
    # The start of such a section, which can be opened only once.
    beginning: bytes = b""
    # Opens the file decompressed, but not transcoded. None where there is only its text.
    open_bytes: Callable[[], BinaryIO] | None = None

    @cached_property
    def head(self) -> str:
        """The first 256 kB that are not NULs, normalised. Its last line may be cut short."""
        if not (data := self.beginning):
            with self.open_at(0) as stream:
                while len(data) < HEAD_BYTES and (block := stream.read(HEAD_BYTES)):
                    data += block.translate(None, b"\0")
        return self.without_prefix(normalise(data[:HEAD_BYTES])).decode()

    def without_prefix(self, lines: bytes) -> bytes:
        return self.prefix.sub(b"", lines) if self.prefix else lines


class Chunk(NamedTuple):
    """Whole lines of valid UTF-8, each ending in LF, with no byte-order mark, CRLF or NUL."""

    data: bytes
    first_line: int
    # The file ends here, for now: give out whatever `state` holds back. The chunk may be empty.
    is_last: bool = False
    # In the file, the last of these lines has no line end.
    is_cut: bool = False
    # The lines before which the file has a hole of NULs, so that text is missing. The next line may be one.
    holes: Sequence[int] = ()

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.data.decode().split("\n")[:-1], self.first_line)


class Rejection(NamedTuple):
    line: int
    reason: str
    # The record's text, if that is not just this line. Otherwise the line is looked up.
    text: str | None = None


@dataclass
class Batch:
    """Some records, and what became of them. `records` must equal kept + skipped + rejected.

    Headers, comments and blank lines are not records.
    """

    records: int = 0
    kept: int = 0
    tables: dict[str, pa.Table] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: list[Rejection] = field(default_factory=list)
    # For each message, its count and its first line.
    warnings: dict[str, tuple[int, int]] = field(default_factory=dict)
    # A sample of the instants that the records vouch for. Those of job records are worked out from them.
    times: list[float] = field(default_factory=list)

    @property
    def latest_time(self) -> float | None:
        return max(self.times, default=None)

    def keep(self, contract: str, columns: Mapping[str, Any] | pa.Table, records: int | None = None) -> None:
        """Adds rows of a record contract. Give `records` where one row is not one record."""
        table = conform(contract, columns)
        self.kept += table.num_rows if records is None else records
        if table.num_rows:
            earlier = self.tables.get(contract)
            self.tables[contract] = table if earlier is None else pa.concat_tables([earlier, table])

    def skip(self, rule: str, count: int = 1) -> None:
        if count:
            self.skipped[rule] += int(count)

    def reject(self, line: int, reason: str, text: str | None = None) -> None:
        self.rejected.append(Rejection(int(line), reason, text))

    def add_rejected(self, line: int, reason: str, text: str | None = None) -> None:
        """Rejects a record that `records` does not count yet."""
        self.records += 1
        self.reject(line, reason, text)

    def warn(self, message: str, line: int, count: int = 1) -> None:
        """Equal messages are counted together, so keep changing values out of them.

        Say what to do. A message that ends in "no action is needed" is shown only once.
        """
        if count:
            seen, first = self.warnings.get(message, (0, int(line)))
            self.warnings[message] = (seen + int(count), min(first, int(line)))

    def vouch_for(self, epoch: float | None) -> None:
        if epoch is not None:
            self.times.append(float(epoch))


class Reader(ABC):
    """One format. A bad record is rejected in its batch; `InputError` refuses the whole file."""

    format: ClassVar[str]
    scheduler: ClassVar[str]
    # Raise it when the same bytes would give other records. Sites then read their archives again.
    version: ClassVar[int] = 1
    # If true, a file with the same bytes but another time is another snapshot, not a copy.
    is_snapshot: ClassVar[bool] = False
    # A contract whose rules also hold for this format's job records.
    input_contract: ClassVar[str | None] = None
    # Matches a whole line in which the command that prints this format reports an error.
    errors: ClassVar[re.Pattern[str] | None] = None

    def __init__(self, source: Source) -> None:
        self.source = source

    @classmethod
    @abstractmethod
    def recognises(cls, head: str) -> bool:
        """Judges by `Source.head`. Accepts no other format's files, and tolerates bad records."""

    @classmethod
    def is_set_up_for(cls, source: Source) -> bool:
        """Whether the cluster's settings make this file the reader's, although it does not recognise it."""
        return False

    @classmethod
    def read_together(cls, sources: Sequence[Source]) -> Mapping[int, Sequence[Any]]:
        """A shortcut for small files: what `read_batches` would yield for some of them, by their place."""
        return {}

    @classmethod
    def recognises_empty(cls, name: str) -> bool:
        """Whether an empty file of this name is a snapshot of nothing."""
        return False


class LineReader(Reader):
    """A format of lines. It is fed in chunks, and a file that has grown is taken up where it stopped.

    The result must not depend on where the chunks end. Whatever one chunk passes to the next goes into
    `state`, which is stored as JSON between runs.
    """

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.state: dict[str, Any] = {}

    @abstractmethod
    def parse(self, chunk: Chunk) -> Batch: ...

    def boundary(self, data: bytes) -> int:
        """Gives the offset of the last record if later lines may continue it. It goes into the next chunk."""
        return len(data)

    def is_whole(self, last_line: bytes) -> bool:
        """Whether a last line with no line end can be trusted. If not, it waits until it is finished."""
        return False


class DocumentReader(Reader):
    """A format that is read from its start each time, such as one JSON value."""

    @abstractmethod
    def read(self) -> Iterator[Batch]:
        """Streams from `source.open_at(0)`, which is not normalised, in batches of bounded size."""
