"""Turns a file into lines of UTF-8, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from corehours.core.errors import InputError, limit_error
from corehours.core.settings.reading import Limits
from corehours.core.streams import blocks_of, stream_of, without_first
from corehours.core.text import as_text, decode

ZipConverter = Callable[[Iterable[bytes]], Iterable[bytes]]
PARQUET_MAGIC = b"PAR1"
HEAD_BYTES = 256 * 1024
_NON_ASCII = bytes(range(128, 256))
_NON_ASCII_RUN = re.compile(rb"([\x80-\xff]+)")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)


def file_blocks(path: Path, limits: Limits) -> Iterator[bytes]:
    """The file's bytes, decompressed if its content is gzip, bzip2, xz or zstd."""
    size = 0
    try:
        with path.open("rb") as file:
            for block in _decompressed(file):
                size += len(block)
                if size > limits.max_file_gb * 2**30:
                    raise limit_error(f"it holds more than {limits.max_file_gb:g} GiB", "max_file_gb")
                yield block
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise InputError(
                f"cannot be read: {error.strerror}; check its path and its permissions"
            ) from None
        raise InputError(f"the compressed data is damaged or cut short ({error}); copy it again") from None


def _decompressed(file: io.BufferedReader) -> Iterator[bytes]:
    magic = file.peek(10)[:10]
    if magic.startswith(b"\x1f\x8b"):
        return blocks_of(gzip.GzipFile(fileobj=file))
    if magic.startswith(b"BZh") and magic[4:] in (b"1AY&SY", b"\x17rE8P\x90"):
        return blocks_of(bz2.BZ2File(file))
    if magic.startswith(b"\xfd7zXZ\x00"):
        return blocks_of(lzma.LZMAFile(file))
    if magic.startswith(b"\x28\xb5\x2f\xfd") or magic[1:4] == b"\x2a\x4d\x18":
        # Unlike the stream reader of zstandard, this one raises an error for a file that is cut short.
        return blocks_of(pa.CompressedInputStream(file, "zstd"))
    return blocks_of(file)


def transcoded(
    blocks_from: Callable[[int], Iterable[bytes]],
    offset: int,
    from_zip: ZipConverter | None = None,
    from_parquet: ZipConverter | None = None,
) -> Iterable[bytes]:
    """The bytes from an offset, after converting UTF-16, old Mac line ends, a workbook or Parquet."""
    with stream_of(blocks_from(0)) as stream:
        start = stream.read(4096)
    if from_zip and start.startswith(b"PK\x03\x04"):
        return without_first(from_zip(blocks_from(0)), offset)
    # Parquet goes on with a byte that no text has, unlike a title such as PAR1_ID.
    if from_parquet and start.startswith(PARQUET_MAGIC) and start[4:5] < b" ":
        return without_first(from_parquet(blocks_from(0)), offset)
    if encoding := _wide_encoding(start):
        texts = codecs.iterdecode(blocks_from(0), encoding, "replace")
        return without_first((text.encode() for text in texts), offset)
    if b"\n" not in start and b"\r" in start[:-1]:
        return (block.replace(b"\r", b"\n") for block in blocks_from(offset))
    return blocks_from(offset)


def _wide_encoding(start: bytes) -> str | None:
    """Names the encoding of a file that begins with these bytes, if that is UTF-16 or UTF-32."""
    # The block may end within a character, so only what its byte-order mark says is used. The library
    # needs four bytes for that, and a file may be the mark alone.
    encoding = None if start.isascii() else decode(start.ljust(4)).detector.sniffed_encoding
    if not encoding and b"\0" in start:
        from requests.utils import guess_json_utf

        # It goes by where the NULs are in four bytes, so the text need not be JSON. A title may have none.
        guesses = (guess_json_utf(start[:4]), guess_json_utf(start[-4:]))
        return next((guess for guess in guesses if guess in ("utf-16-le", "utf-16-be")), None)
    return None if encoding == "utf-8" else encoding


def file_opener(path: Path, limits: Limits) -> Callable[[int], Iterable[bytes]]:
    """A function that gives the file's decompressed bytes from an offset."""
    return lambda offset: without_first(file_blocks(path, limits), offset)


def open_utf8(path: Path, from_zip: ZipConverter | None = None) -> BinaryIO:
    """Streams a file of any size as UTF-8."""
    limits = Limits()
    return stream_of(utf8_blocks(transcoded(file_opener(path, limits), 0, from_zip), limits.max_line_bytes))


def read_text(path: Path, from_zip: ZipConverter | None = None) -> str:
    with open_utf8(path, from_zip) as stream:
        return normalise(stream.read()).decode()


def utf8_blocks(blocks: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Applies `_as_utf8` to blocks that may end anywhere."""
    rest = b""
    # In small pieces, a few bytes that are not ASCII do not slow down a whole block.
    for piece in (block[at : at + 2**16] for block in blocks for at in range(0, len(block), 2**16)):
        data = rest + piece
        whole = data.rstrip(_NON_ASCII)
        rest = data[len(whole) :]
        if len(rest) > longest:
            raise limit_error(f"a text is longer than {longest:,} bytes", "max_line_bytes")
        yield _as_utf8(whole)
    yield _as_utf8(rest)


def _as_utf8(data: bytes) -> bytes:
    """Valid UTF-8, without byte-order marks and NULs.

    One log may hold names in several encodings. Each run of non-ASCII bytes is therefore decoded by itself,
    which also makes the result independent of where a chunk ends.
    """
    if not data.isascii():
        if decode(data).original_encoding != "utf-8":
            pieces = _NON_ASCII_RUN.split(data)
            decoded = {run: as_text(run).encode() for run in set(pieces[1::2])}
            pieces[1::2] = [decoded[run] for run in pieces[1::2]]
            data = b"".join(pieces)
        data = data.replace(codecs.BOM_UTF8, b"")
    if b"\0" in data:
        data = data.translate(None, b"\0")
    return data


def normalise(data: bytes) -> bytes:
    """Valid UTF-8 with the same number of lines, and with LF in place of CRLF."""
    data = _as_utf8(data) if data.isascii() else b"".join(utf8_blocks([data], len(data)))
    if b"\r" in data:
        # Text that was converted to CRLF twice has two CRs.
        data = data.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n")
    return data
