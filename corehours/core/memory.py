"""Tunes the allocators. NumPy and pandas use the C library's, and Arrow and DuckDB each have their own."""

import ctypes
import platform

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """By default glibc returns large arrays to the system at once, and the next ones fault in each page."""
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        glibc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if glibc := _glibc():
        glibc.malloc_trim(0)
