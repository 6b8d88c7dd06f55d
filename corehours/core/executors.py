"""Runs work in threads, in worker processes or on a Dask cluster."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from corehours.core.errors import ConfigError, CorehoursError

_DASK_SECONDS = 20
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


@contextmanager
def open_executor(workers: int = 1, dask: str | None = None) -> Iterator[Executor | None]:
    if dask:
        with _dask_executor(dask) as executor:
            yield executor
    elif workers > 1:
        # Forking is not safe, because Arrow and DuckDB have started threads.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
        try:
            yield pool
        except BrokenProcessPool:
            raise CorehoursError(
                "a worker was killed, perhaps for lack of memory; try fewer --workers"
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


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
