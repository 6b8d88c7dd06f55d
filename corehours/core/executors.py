"""Runs work in threads, in worker processes or on a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.memory import reuse_freed_memory

_DASK_SECONDS = 20
# With fewer in one step, processes take longer to start than they save.
_MANY_TASKS = 64
Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetch(items: Iterator[Item], count: int) -> Iterator[Item]:
    """Produces the next `count` items in another thread while the caller works on the current one."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, items, None) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)


def in_two_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Maps `work` over the items. Arrow, NumPy and DuckDB release the GIL; more threads cost more memory."""
    with ThreadPoolExecutor(2) as threads:
        yield from threads.map(work, items)


class Workers:
    """Says where work runs. Python runs one thread at a time, and small tasks are mostly Python."""

    def __init__(self, chosen: Executor | None = None, spare: Executor | None = None) -> None:
        """`chosen` gets all work. Without it, `spare` gets the small tasks once there are many."""
        self.chosen, self._spare, self._is_started = chosen, spare, False

    def expect_small_tasks(self, count: int) -> None:
        self._is_started |= count >= _MANY_TASKS

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], is_small: Callable[[Item], bool]
    ) -> Iterator[Result]:
        def here_or_in_a_process(item: Item) -> Result:
            if self._spare and self._is_started and is_small(item):
                return self._spare.submit(work, item).result()
            return work(item)

        if len(items) < 2:
            return map(here_or_in_a_process, items)
        return self.chosen.map(work, items) if self.chosen else in_two_threads(here_or_in_a_process, items)


@contextmanager
def open_workers(count: int | None = 1, dask: str | None = None) -> Iterator[Workers]:
    """With no `count`, two processes are started if many small tasks come."""
    if dask:
        with _dask_executor(dask) as executor:
            yield Workers(executor)
    elif count == 1 or (count is None and (os.cpu_count() or 1) < 2):
        yield Workers()
    else:
        with _processes(count or 2) as pool:
            yield Workers(pool) if count else Workers(spare=pool)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    # Forking is not safe, because Arrow and DuckDB have started threads.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _prepare_worker)
    try:
        yield pool
    except BrokenProcessPool:
        raise CorehoursError("a worker was killed, perhaps for lack of memory; try --workers 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops the work.
    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.set_threshold(200_000, 20, 20)
    reuse_freed_memory()


@contextmanager
def _dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError("--dask needs Dask: `pip install distributed` in corehours' environment") from None
    try:
        client = Client(address, timeout=_DASK_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CorehoursError(
            f"no Dask scheduler answers at {address}: {error}; start one, or leave out --dask"
        ) from None
    with client:
        yield client.get_executor(pure=False)
