"""From a file as people save it to UTF-8 lines."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard

from corehours.core.errors import InputError, limit_error
from corehours.core.settings.reading import Limits
from corehours.core.streams import blocks_of, stream_of, without_first
from corehours.readers.tables.workbook import workbook_as_csv

HEAD_BYTES = 256 * 1024
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, gzip.BadGzipFile)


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
            raise InputError(f"cannot be read: {error.strerror}") from None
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
        return zstd_blocks(file)
    return blocks_of(file)


def zstd_blocks(file: BinaryIO) -> Iterator[bytes]:
    # zstandard's stream reader ends silently on a cut frame. Small reads bound what one call can expand to.
    frame = None
    while data := file.read(4096):
        while data:
            frame = frame or zstandard.ZstdDecompressor().decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError("it ends within a frame")


def text_opener(blocks_from: Callable[[int], Iterable[bytes]], limits: Limits) -> Callable[[int], BinaryIO]:
    """Makes `Source.open_at` from a function that gives a file's decompressed bytes from an offset."""

    def open_at(offset: int) -> BinaryIO:
        with stream_of(blocks_from(0)) as stream:
            start = stream.read(4096)
        if start.startswith(b"PK\x03\x04"):
            blocks = workbook_as_csv(blocks_from(0), limits)
        elif encoding := _wide_encoding(start):
            blocks = (text.encode() for text in codecs.iterdecode(blocks_from(0), encoding, "replace"))
        elif b"\n" not in start and b"\r" in start[:-1]:
            blocks = (block.replace(b"\r", b"\n") for block in blocks_from(0))
        else:
            return stream_of(blocks_from(offset))
        return stream_of(without_first(blocks, offset))

    return open_at


def _wide_encoding(start: bytes) -> str | None:
    if start.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    if start.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    even, odd = (start[first::2].count(0) / max(1, len(start) // 2) for first in (0, 1))
    return "utf-16-le" if odd > 0.7 and even < 0.1 else "utf-16-be" if even > 0.7 and odd < 0.1 else None


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", "ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("corehours-1252", _as_windows_1252)


def normalise(data: bytes) -> bytes:
    """Valid UTF-8 with the same number of lines. Other bytes are taken as Latin-1, as Windows extends it."""
    if not data.isascii():
        data = data.decode("utf-8", "corehours-1252").replace("\ufeff", "").encode()
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\r" in data:
        # Text that was converted to CRLF twice has two.
        data = data.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n")
    return data
