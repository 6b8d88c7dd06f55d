"""Writes files atomically: a crash leaves the old file or the new one, never half of one."""

import ctypes
import io
import os
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TextIO

from corehours.core.errors import ConfigError, CorehoursError

PARTIAL = ".partial"
_FORMATS = {".csv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".html", ".pdf", ".gz", ".zst", ".zip"}

# From Linux's fcntl.h and fs.h.
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# A disk or a file server serves flushes that arrive together in one go.
_FLUSHES_AT_ONCE = 8
_unflushed: ContextVar[set[Path]] = ContextVar("unflushed")


def partial_in(folder: Path) -> Path:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
    return folder / f".{uuid.uuid4().hex}{PARTIAL}"


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_into_place(partial: Path, target: Path) -> None:
    flush(partial)
    partial.replace(target)
    flush(target.parent)


def add_file(partial: Path, target: Path) -> None:
    """Moves a file that is named after its content into place. Within `flushing_together` its flush waits."""
    if _unflushed.get(None) is None or target.exists():
        move_into_place(partial, target)
    else:
        partial.replace(target)
        flush_later(target)


def flush_later(path: Path) -> None:
    if (waiting := _unflushed.get(None)) is not None:
        waiting.update((path, path.parent))


def flush_waiting() -> None:
    """To be called before a list names the added files. Until then, a power cut may take them."""

    def flush_each(paths: list[Path]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):  # It proved not to be needed.
                flush(path)

    waiting = _unflushed.get(set())
    if len(paths := list(waiting)) <= _FLUSHES_AT_ONCE:
        flush_each(paths)
    else:
        with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as threads:
            list(threads.map(flush_each, (paths[n::_FLUSHES_AT_ONCE] for n in range(_FLUSHES_AT_ONCE))))
    waiting.clear()


@contextmanager
def flushing_together() -> Iterator[None]:
    """The files that this thread adds are flushed at the end, which is far quicker than one by one."""
    token = _unflushed.set(set())
    try:
        yield
        flush_waiting()
    finally:
        _unflushed.reset(token)


def link_or_copy(source: Path, target: Path) -> None:
    """Gives a file a second name, or a copy where the file system has no hard links or is another one."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copy(source, target)
        flush(target)


def swap_folders(new: Path, target: Path) -> None:
    """Puts `new` in the target's place, and leaves what was there in the folder that held `new`.

    Linux does that in one step on local disks. Elsewhere, as on NFS, the target is missing for a moment.
    """
    if os.path.lexists(target):
        rename = getattr(ctypes.CDLL(None), "renameat2", None)
        if rename and rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
            return
        target.replace(partial_in(new.parent))
    new.replace(target)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the target's place in one step."""
    partial = partial_in(target.parent)
    try:
        yield partial
        move_into_place(partial, target)
    except OSError as error:
        if error.filename in (partial, str(partial)):
            error.filename = str(target)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_file(path: Path, ending: str | None = None) -> Iterator[BinaryIO]:
    """Opens a file that the user named. It is replaced atomically; links are followed, and pipes work."""
    if ending and path.suffix.lower() in _FORMATS - {ending}:
        raise ConfigError(
            f"the ending of {path} does not match the format that would be written; give a name that "
            f"ends in {ending}"
        )
    try:
        is_stream = path.exists() and (not path.is_file() or path.parent == Path("/dev"))
        # Appending keeps what a redirected /dev/stdout already holds.
        with (
            nullcontext(path) if is_stream else replacing(Path(os.path.realpath(path))) as target,
            target.open("ab" if is_stream else "wb") as file,
        ):
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (
            "part of its path is a file" if isinstance(error, FileExistsError) else error.strerror or error
        )
        raise CorehoursError(
            f"{path} cannot be written: {cause}; check the folder, its permissions and its free space"
        ) from None


@contextmanager
def output_text(path: Path, ending: str | None = None) -> Iterator[TextIO]:
    with output_file(path, ending) as file, io.TextIOWrapper(file, encoding="utf-8", newline="") as text:
        yield text
