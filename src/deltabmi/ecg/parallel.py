"""Preprocesses many files on all cores, in order and in constant memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.preprocessing import Headers, Preparation, Prepared, prepare_files

if TYPE_CHECKING:
    import pandas as pd

FILES_PER_CHUNK = 64
WORTH_A_POOL = 500  # fewer files are read before a worker has finished its imports
BYTES_AHEAD = 64 * 2**20


Chunks = Iterator[list[Prepared]]
Read = Callable[[Preparation], Chunks]  # of some files


def prepare_in_chunks(
    paths: Sequence[Path],
    settings: Preparation | Headers,
    workers: int | None,
    declared: Declared = Declared(),
    aside: bool = False,
) -> Chunks:
    """Workers start at this call, not at the first chunk, so the caller can load a model meanwhile.

    With `aside`, even a few files go to a worker, which then loads SciPy while the caller loads torch.
    """
    chunks = (paths[start : start + FILES_PER_CHUNK] for start in range(0, len(paths), FILES_PER_CHUNK))
    prepare = partial(prepare_files, settings=settings, declared=declared)
    if (len(paths) < WORTH_A_POOL and not aside) or workers == 1:
        return _with_progress((prepare(chunk) for chunk in chunks), len(paths))

    import loky

    from deltabmi.cores import end_with, thread_limits

    workers = 1 if len(paths) < WORTH_A_POOL else workers or loky.cpu_count()
    pool = loky.ProcessPoolExecutor(workers, initializer=end_with, initargs=(os.getpid(),), env=thread_limits(1))
    ahead = max(2 * workers, BYTES_AHEAD // (FILES_PER_CHUNK * settings.row.itemsize))
    pending: deque[Future] = deque(pool.submit(prepare, chunk) for chunk in islice(chunks, ahead))

    def in_order() -> Iterator[list[Prepared]]:
        try:
            while pending:
                pending.extend(pool.submit(prepare, chunk) for chunk in islice(chunks, 1))
                yield pending.popleft().result()
        finally:
            pool.shutdown(kill_workers=True)

    return _with_progress(in_order(), len(paths))


def table_of(chunk: list[Prepared], compute: Callable[[np.ndarray], Any]) -> "pd.DataFrame":
    """By file: the columns that `compute` makes of the usable rows, the problem of any other, and facts."""
    import pandas as pd

    usable = {position: ecg.row for position, ecg in enumerate(chunk) if ecg.row is not None}
    table = pd.DataFrame(compute(np.stack(list(usable.values()))) if usable else {}).set_axis(list(usable))
    return table.reindex(range(len(chunk))).assign(problem=[e.problem for e in chunk], facts=[e.facts for e in chunk])


def _with_progress(chunks: Iterator[list[Prepared]], total: int) -> Iterator[list[Prepared]]:
    with tqdm(total=total, desc="Reading ECGs", unit=" ECGs", disable=None, delay=1, leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))
