"""HDF5 files with the dataset `tracings`, as in the CODE studies, through h5py."""

import csv
import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py

from deltabmi.ecg.facts import stated
from deltabmi.ecg.formats.common import Request, from_array, require_few, row_of
from deltabmi.ecg.record import STANDARD_LEADS, Ecg
from deltabmi.errors import EcgError

CODE_SHAPE, CODE_RATE = (4096, 12), 400
CODE_UNIT = "0.5 mV"  # its authors' preprocessing doubled the voltages


def keys(path: Path) -> list[str]:
    """The exam IDs of CODE-15%; in any other file, the rows."""
    with h5py.File(path, locking=False) as file:
        count = len(_tracings(file))
        return list(_rows(path, path.stat().st_mtime_ns)) if _is_code(file) else list(map(str, range(count)))


def read(request: Request) -> Ecg:
    path = request.path
    with h5py.File(path, locking=False) as file:
        tracings = _tracings(file)
        if not _is_code(file):
            return from_array(tracings[row_of(request.key, len(tracings))], request.declared)
        rows = _rows(path, path.stat().st_mtime_ns)
        if request.key not in rows:
            raise EcgError("no such recording in the file", f"it holds {len(rows):,}; name one as FILE#EXAM_ID")
        array = tracings[rows[request.key]]
    tables = [table for name in (f"{path.stem}_exams.csv", "exams.csv") if (table := path.with_name(name)).is_file()]
    exams = _exams(tables[0], tables[0].stat().st_mtime_ns) if tables else {}
    person, age, male = exams.get(request.key, ("", "", ""))
    facts = stated(person, age=(age, "y"), sex={"true": "m", "1": "m", "false": "f", "0": "f"}.get(male.lower()))
    ecg = from_array(array, request.declared, facts, fs=CODE_RATE, unit=CODE_UNIT, leads=STANDARD_LEADS)
    return replace(ecg, files=(path, *tables[:1]))


def _tracings(file: Any) -> Any:
    if "tracings" not in file or (tracings := file["tracings"]).ndim != 3:
        raise EcgError("unsupported HDF5 file", "it needs a dataset `tracings` of recordings × samples × leads")
    require_few(max(len(tracings), math.prod(tracings.shape[1:]), math.prod(tracings.chunks or ())))
    return tracings


def _is_code(file: Any) -> bool:
    shape = file["tracings"].shape
    return "exam_id" in file and shape[1:] == CODE_SHAPE and file["exam_id"].shape == shape[:1]


@lru_cache(maxsize=32)
def _rows(path: Path, changed: int) -> dict[str, int]:
    with h5py.File(path, locking=False) as file:
        return {str(int(exam)): row for row, exam in enumerate(file["exam_id"][:])}


@lru_cache(maxsize=1)
def _exams(path: Path, changed: int) -> dict[str, tuple[str, ...]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        wanted = ("patient_id", "age", "is_male")
        return {row.get("exam_id", ""): tuple(row.get(name) or "" for name in wanted) for row in csv.DictReader(file)}
