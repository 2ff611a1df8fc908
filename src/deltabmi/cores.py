"""Shares the cores among threads and processes."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import loky
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that keeps a new process, and those that it starts, to so many cores."""
    libraries = ("OMP", "OPENBLAS", "MKL", "NUMBA")
    return dict.fromkeys([*(f"{name}_NUM_THREADS" for name in libraries), "LOKY_MAX_CPU_COUNT"], str(threads))


def end_with(parent: int) -> None:
    """End this process when its parent is killed, so that it holds no lock or GPU."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def in_processes(work: Callable[..., R], calls: Sequence[tuple], workers: int | None, name: str) -> list[R]:
    """For work that holds Python's lock. The processes stay for the next call."""
    workers = workers or loky.cpu_count()
    run = map if workers == 1 else _kept_pool(workers).map
    return list(tqdm(run(work, *zip(*calls, strict=True)), name, len(calls), disable=None, delay=1, leave=False))


def _kept_pool(workers: int) -> Any:
    return loky.get_reusable_executor(workers, initializer=end_with, initargs=(os.getpid(),), env=thread_limits(1))


def on_all_cores(work: Callable[[T], R], items: Sequence[T], threads: int | None, name: str) -> list[R]:
    """Threads suffice, since the fitting code releases Python's lock; each keeps to one core."""
    pool = ThreadPoolExecutor(threads or loky.cpu_count())
    try:
        with threadpool_limits(1):
            return list(tqdm(pool.map(work, items), name, len(items), disable=None, delay=1, leave=False))
    finally:
        pool.shutdown(cancel_futures=True)
