"""Converts between file objects and iterators of byte blocks."""

import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, cast

BLOCK_BYTES = 2**20


class _BlockStream(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = iter(blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            block = next(self._blocks, None)
            if block is None:
                return 0
            self._rest = memoryview(block)
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size

    def close(self) -> None:
        getattr(self._blocks, "close", lambda: None)()
        super().close()


def stream_of(blocks: Iterable[bytes]) -> BinaryIO:
    return cast(BinaryIO, io.BufferedReader(_BlockStream(blocks)))


def blocks_of(stream: Any) -> Iterator[bytes]:
    while block := stream.read(BLOCK_BYTES):
        yield block


def first_bytes(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size and (block := stream.read(min(size, BLOCK_BYTES))):
        size -= len(block)
        yield block


def without_first(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        if count < len(block):
            yield block[count:] if count else block
        count = max(0, count - len(block))
