"""One writer at a time. The lock is the operating system's, so it dies with its holder."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.store.catalogue import check_store_version, version_file
from corehours.store.json_files import write_json


@contextmanager
def writing(site: Site, progress: Progress = SILENT) -> Iterator[None]:
    """Waits for the lock, saying who holds it, and creates the store if there is none. It can be nested."""
    check_store_version(site)
    site.warehouse.mkdir(exist_ok=True)
    lock = FileLock(site.warehouse / "writer.lock", is_singleton=True)
    holder_file = site.warehouse / "writer.txt"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        holder = "another process"
        with suppress(OSError):
            holder = holder_file.read_text() or holder
        progress.say(f"Waiting for the lock on {site.root}, which is held by {holder}.")
        lock.acquire()
    try:
        if lock.lock_counter == 1:
            since = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            holder_file.write_text(f"process {os.getpid()} on {socket.gethostname()} since {since}")
            _create_store(site)
        yield
    finally:
        lock.release()


def _create_store(site: Site) -> None:
    # Logs hold command lines and job environments.
    for private in ("archive", "records"):
        (site.warehouse / private).mkdir(mode=0o700, exist_ok=True)
    if not version_file(site).exists():
        write_json(version_file(site), {}, mode=0o600)
