"""Runs numerical work side by side in threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import loky
from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


def on_all_cores(work: Callable[[T], R], items: Sequence[T], threads: int | None, name: str) -> list[R]:
    """Threads suffice, since the fitting code releases Python's lock; each keeps to one core."""
    pool = ThreadPoolExecutor(threads or loky.cpu_count())
    try:
        with threadpool_limits(1):
            return list(tqdm(pool.map(work, items), name, len(items), disable=None, delay=1, leave=False))
    finally:
        pool.shutdown(cancel_futures=True)
