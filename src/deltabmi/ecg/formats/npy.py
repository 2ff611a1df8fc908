"""NumPy arrays of one recording, or of many along the first axis."""

from pathlib import Path

import numpy as np

from deltabmi.ecg.formats.common import Request, from_array, row_of
from deltabmi.ecg.record import Ecg


def keys(path: Path) -> list[str]:
    array = _open(path)
    return [str(row) for row in range(len(array))] if array.ndim == 3 else [""]


def read(request: Request) -> Ecg:
    array = _open(request.path)
    return from_array(array[row_of(request.key, len(array))] if array.ndim == 3 else array, request.declared)


def _open(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
