"""Input bytes, compressed and named after their content. A log that grew is several segments."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import zstandard

from corehours.core.errors import InputError
from corehours.core.files import PARTIAL, add_file, partial_in
from corehours.core.site import Site
from corehours.core.streams import blocks_of, without_first
from corehours.store.integrity import is_intact, note_intact

# A large file gets the quickest level, which takes a fifth of the time and an eighth more space.
_LEVEL, _LEVEL_IF_LARGE = 6, 1
_BLOCKS_IF_LARGE = 16
_DAMAGED = ".damaged"
LOST = "its copy in the archive is missing or damaged"
LOST_REMEDY = (
    "Put the file back, or restore the archive from a backup. To accept the loss, use `corehours forget "
    "--lost`."
)


class Segment(NamedTuple):
    sha256: str
    size: int


@cache
def archive_folder(site: Site) -> Path:
    return site.warehouse / "archive"


# A run asks for each segment several times, and making a path costs more than looking at the file.
@lru_cache(2**16)
def segment_file(folder: Path, segment: Segment) -> Path:
    return folder / f"segments/{segment.sha256[:2]}/{segment.sha256}.zst"


def stored_size(folder: Path, segments: Sequence[Segment]) -> int:
    files = (segment_file(folder, segment) for segment in segments)
    return sum(file.stat().st_size for file in files if file.exists())


def store_segment(folder: Path, blocks: Iterable[bytes]) -> Segment:
    digest, size = hashlib.sha256(), 0
    partial = partial_in(folder)
    try:
        partial.touch(0o600)
        blocks = iter(blocks)
        ahead = list(islice(blocks, _BLOCKS_IF_LARGE))
        if len(ahead) == _BLOCKS_IF_LARGE:
            level, threads, known_size = _LEVEL_IF_LARGE, 2, -1
        else:
            # Told that there is little, it does not set up megabytes of tables.
            level, threads, known_size = _LEVEL, 0, sum(map(len, ahead))
        compressor = zstandard.ZstdCompressor(level, write_checksum=True, threads=threads)
        with partial.open("wb") as file, compressor.stream_writer(file, known_size) as writer:
            for block in chain(ahead, blocks):
                digest.update(block)
                size += len(block)
                writer.write(block)
        segment = Segment(digest.hexdigest(), size)
        target = segment_file(folder, segment)
        if not target.parent.is_dir():
            target.parent.parent.mkdir(mode=0o700, exist_ok=True)
            target.parent.mkdir(mode=0o700, exist_ok=True)
        add_file(partial, target)
        note_intact(target)
        target.with_suffix(_DAMAGED).unlink(missing_ok=True)
    finally:
        partial.unlink(missing_ok=True)
    return segment


def archived_blocks(folder: Path, segments: Sequence[Segment], offset: int) -> Iterator[bytes]:
    for segment in segments:
        if offset < segment.size:
            yield from without_first(_segment_blocks(segment_file(folder, segment), segment.size), offset)
        offset = max(0, offset - segment.size)


def _segment_blocks(path: Path, size: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            for block in blocks_of(zstandard.ZstdDecompressor().stream_reader(file)):
                size -= len(block)
                yield block
    except (FileNotFoundError, zstandard.ZstdError):
        size = -1
    if size:
        raise InputError(LOST)


def _content_hash(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            for block in blocks_of(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)):
                digest.update(block)
    except zstandard.ZstdError:
        return ""
    return digest.hexdigest()


def is_segment_intact(path: Path, since_ns: int = 0) -> bool:
    return is_intact(path, since_ns, _content_hash)


def set_aside_if_damaged(path: Path, since_ns: int = 0) -> None:
    """From then on the segment counts as missing. Its bytes are kept, since they cannot be rebuilt."""
    if not is_segment_intact(path, since_ns) and path.exists():
        path.replace(path.with_suffix(_DAMAGED))


def erase_segment(folder: Path, segment: Segment) -> None:
    path = segment_file(folder, segment)
    for file in (path, path.with_suffix(_DAMAGED)):
        file.unlink(missing_ok=True)


def delete_other_segments(folder: Path, needed: Iterable[Segment]) -> None:
    kept = {segment.sha256 for segment in needed}
    for path in [*folder.glob("segments/*/*"), *folder.glob(f".*{PARTIAL}")]:
        if path.stem not in kept:
            path.unlink()


def segment_files(folder: Path) -> list[Path]:
    return list(folder.glob("segments/*/*.zst"))


def has_segments(folder: Path, segments: Sequence[Segment]) -> bool:
    return all(segment_file(folder, segment).exists() for segment in segments)
