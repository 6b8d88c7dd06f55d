"""Gives a file's text without erased people's names and free text."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np

from corehours.core.renaming import Renaming
from corehours.core.site import Site
from corehours.core.streams import BLOCK_BYTES, blocks_of, first_bytes, stream_of, without_first
from corehours.readers.base import Source
from corehours.readers.driver import text_opener
from corehours.readers.erasing import Chosen
from corehours.readers.registry import readers, scheduler_named
from corehours.readers.renaming import FOLD, renamed_lines, utf8_lines
from corehours.readers.text import file_blocks
from corehours.store.archive import Segment, archive_folder, archived_blocks, store_segment
from corehours.store.erasures import Erasures
from corehours.store.ledger import Document

# Each call gives the lines from the beginning, as UTF-8.
Lines = Callable[[], Iterator[bytes]]


def _lines(site: Site, blocks_from: Callable[[int], Iterable[bytes]]) -> Iterator[bytes]:
    with text_opener(blocks_from, site.settings.limits)(0) as stream:
        yield from utf8_lines(stream)


def archived_lines(site: Site, document: Document) -> Lines:
    return partial(_lines, site, partial(archived_blocks, archive_folder(site), document.segments))


def file_lines(site: Site, file: Path, size: int) -> Lines:
    """Those of its first bytes, since a log may grow while it is read."""

    def blocks_from(offset: int) -> Iterator[bytes]:
        with closing(stream_of(file_blocks(file, site.settings.limits))) as stream:
            yield from without_first(first_bytes(stream, size), offset)

    return partial(_lines, site, blocks_from)


def in_blocks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A block never ends before a line that continues the one above."""
    held: list[bytes] = []
    size = 0
    for line in lines:
        if size >= BLOCK_BYTES and not line.startswith(b"\t"):
            yield b"".join(held)
            held, size = [], 0
        held.append(line)
        size += len(line)
    if size:
        yield b"".join(held)


def turning_lines(lines: duckdb.DuckDBPyRelation) -> list[int]:
    """Of rows with `line` and `is_chosen`, in order: where lines begin to be chosen, and cease to be."""
    rows = lines.fetchnumpy()
    turns = np.diff(np.asarray(rows["is_chosen"]), prepend=False)
    return list(np.asarray(rows["line"])[turns].tolist())


def _hash_of(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()


@dataclass(frozen=True)
class Edit:
    site: Site
    cluster: str
    format: str
    lines: Lines
    erasures: Erasures
    chosen: Chosen = Chosen()  # noqa: RUF009
    # Names are looked for only from the line with this index on.
    first_new: int = 0
    # In order, the lines at which names begin to be replaced, and cease to be.
    named_lines: Sequence[int] = ()

    @cached_property
    def names(self) -> dict[bytes, bytes]:
        if not self.erasures.people:
            return {}
        found: dict[bytes, bytes] = {}
        for block in in_blocks(islice(self.lines(), self.first_new, None)):
            found |= self.erasures.found_in(block.replace(FOLD, b"") + block if FOLD in block else block)
        return found if any(old != new for old, new in found.items()) else {}

    def blocks(self) -> Iterator[bytes]:
        lines = renamed_lines(self.lines(), Renaming(self.names)) if self.names else self.lines()
        if self.names and self.named_lines:
            pairs = enumerate(zip(self.lines(), lines, strict=True), 1)
            lines = (new if bisect_right(self.named_lines, at) % 2 else old for at, (old, new) in pairs)
        reader, cluster = readers().get(self.format), self.site.settings.clusters.get(self.cluster)
        if reader and (drop_text := scheduler_named(reader.scheduler).drop_text):
            kept = cluster.keep_columns if cluster else {}
            columns = cluster.columns if cluster else {}
            chosen = replace(self.chosen, users=self.erasures.pseudonyms, kept_columns=kept, columns=columns)
            chosen = replace(chosen, renamed=Renaming(self.names).of)
            texts = drop_text((line.decode(errors="replace") for line in lines), chosen)
            lines = (text.encode() for text in texts)
        return in_blocks(lines)

    @cached_property
    def changes_anything(self) -> bool:
        may_change = self.names or self.chosen.job_ids or self.chosen.old_lines
        return bool(may_change) and _hash_of(self.blocks()) != _hash_of(self.lines())

    def applied_to(self, source: Source) -> Source:
        opener = text_opener(lambda offset: without_first(self.blocks(), offset), self.site.settings.limits)
        return replace(source, open_at=opener, open_bytes=None)

    def stored(self, earlier: Iterable[Segment] = ()) -> list[Segment]:
        """Keeps the earlier segments that it still begins with, so a log that grew is not read anew."""
        kept = []
        with closing(stream_of(self.blocks())) as stream:
            for segment in earlier:
                if _hash_of(first_bytes(stream, segment.size)) != segment.sha256:
                    break
                kept.append(segment)
            else:
                return [*kept, store_segment(archive_folder(self.site), blocks_of(stream))]
        rest = without_first(self.blocks(), sum(segment.size for segment in kept))
        return [*kept, store_segment(archive_folder(self.site), rest)]


def edit_of_growth(site: Site, document: Document, file: Path, size: int, erasures: Erasures) -> Edit:
    """The archived lines, which may have lost more than today's edit takes, and then the file's new ones."""
    archived, present = archived_lines(site, document), file_lines(site, file, size)
    whole = sum(line.endswith(b"\n") for line in archived())

    def lines() -> Iterator[bytes]:
        yield from islice(archived(), whole)
        yield from islice(present(), whole, None)

    return Edit(site, document.cluster, document.format, lines, erasures, first_new=whole)
