"""The signal cache: each file is preprocessed once into a memory-mapped array.

Each set of preprocessing settings has a folder with `signals.bin`, which only grows, and an SQLite index from
a file's path to its row. Rows reach the disk before the index names them, so a kill loses at most the chunk
in hand. Failures are not cached: a file that the network hid is tried again.
"""

import logging
import os
import sqlite3
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.parallel import Chunks, prepare_in_chunks
from deltabmi.ecg.preprocessing import Headers, Preparation
from deltabmi.errors import DeltaBMIError
from deltabmi.files import digest, remove, require_space
from deltabmi.options import Count, Probability

log = logging.getLogger(__name__)

LAYOUT = 3  # raise it when reading or preprocessing gives other numbers
LOOKUP_CHUNK = 500
STAT_THREADS = 16  # they wait on the storage, not on a core


@dataclass(frozen=True)
class Signals:
    """Rows of a cache file, one per path asked for. It holds the file's name, so it pickles small."""

    file: Path
    dtype: np.dtype  # of one row
    rows: np.ndarray  # -1 where the recording is unusable
    waveforms: np.ndarray
    twins: np.ndarray
    problems: dict[int, tuple[str, str]]  # position: (reason, full message)

    def open(self) -> np.ndarray:
        """The cache as a read-only array of rows."""
        return np.asarray(np.memmap(self.file, self.dtype, "r", shape=int(self.rows.max()) + 1))


@dataclass(frozen=True)
class Cache:
    dir: str | None
    workers: Count | None
    max_unusable: Probability

    @property
    def root(self) -> Path:
        """Always a folder of our own below the chosen place, so that clearing it can take nothing else."""
        place = self.dir or os.environ.get("DELTABMI_CACHE") or platformdirs.user_cache_dir()
        return Path(place).expanduser().absolute() / "deltabmi-cache"

    def folder(self, name: str) -> Path:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.root / name).mkdir(exist_ok=True)
        return self.root / name

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.root.rglob("*") if file.is_file())

    def clear(self) -> None:
        remove(self.root)

    def signals(
        self, paths: Sequence[str], settings: Preparation | Headers, declared: Declared = Declared()
    ) -> Signals:
        """Preprocess what is new or changed among `paths` (absolute), and say where each one lies."""
        folder = self.folder(f"signals-{digest([LAYOUT, repr(settings), repr(declared)])}")
        waveforms, twins = np.zeros((2, len(paths)), "S16")
        found = Signals(folder / "signals.bin", settings.row, np.full(len(paths), -1), waveforms, twins, {})
        with _wait_for(folder / "lock"), closing(_open_index(found)) as index:
            _look_up(index, paths, found)
            missing = np.flatnonzero(found.rows < 0).tolist()
            if missing:
                remedy = "Move the cache with cache.dir=PATH, or empty it with `deltabmi cache clear=true`."
                require_space(self.root, len(missing) * found.dtype.itemsize, remedy)
                chunks = prepare_in_chunks([Path(paths[at]) for at in missing], settings, self.workers, declared)
                self._add(index, paths, missing, chunks, found)
        return found

    def _add(
        self,
        index: sqlite3.Connection,
        paths: Sequence[str],
        missing: list[int],
        chunks: Chunks,
        found: Signals,
    ) -> None:
        if len(missing) > 100:
            log.info("Preprocessing %s ECGs into the cache", f"{len(missing):,}")
        row = index.execute("SELECT coalesce(max(row) + 1, 0) FROM records").fetchone()[0]
        positions = iter(missing)
        with found.file.open("r+b") as store:
            store.seek(row * found.dtype.itemsize)
            for chunk in chunks:
                entries = []
                for prepared, at in zip(chunk, positions, strict=False):
                    found.waveforms[at], found.twins[at] = prepared.waveform, prepared.twin
                    if prepared.row is None:
                        found.problems[at] = prepared.reason, prepared.problem
                        continue
                    store.write(prepared.row.tobytes())
                    files = "\0".join(map(str, prepared.files))
                    entries.append((paths[at], files, _stamp(files), row, prepared.waveform, prepared.twin))
                    found.rows[at] = row
                    row += 1
                store.flush()
                os.fsync(store.fileno())
                with index:
                    index.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)", entries)
                self._stop_if_many(found, paths)

    def _stop_if_many(self, found: Signals, paths: Sequence[str]) -> None:
        if len(found.problems) <= self.max_unusable * len(paths):
            return
        reasons = Counter(reason for reason, _ in found.problems.values()).most_common(3)
        at, (_, example) = next(item for item in found.problems.items() if item[1][0] == reasons[0][0])
        raise DeltaBMIError(
            f"More than {self.max_unusable:.0%} of the {len(paths):,} ECGs are unusable. So far: "
            f"{'; '.join(f'{reason}, {count:,}' for reason, count in reasons)}. For example {paths[at]}: "
            f"{example}. Mend the files or the `ecg` column, or accept the loss with cache.max_unusable=0.9."
        )


def _wait_for(path: Path) -> FileLock:
    lock = FileLock(path)
    try:
        with lock.acquire(timeout=1):
            pass
    except Timeout:
        log.info("Waiting for another run that is filling the cache")
    return lock


def _open_index(found: Signals) -> sqlite3.Connection:
    """Open the index, less any row that a truncated signal file no longer holds."""
    found.file.touch()
    path = found.file.with_name("index.sqlite")
    index = sqlite3.connect(path)
    try:
        index.execute("PRAGMA synchronous = NORMAL")
        with index:
            index.execute("CREATE TABLE IF NOT EXISTS records (path PRIMARY KEY, files, stamp, row, waveform, twin)")
            index.execute("DELETE FROM records WHERE row >= ?", [found.file.stat().st_size // found.dtype.itemsize])
    except sqlite3.DatabaseError as error:
        index.close()
        raise DeltaBMIError(
            f"The cache index {path} cannot be used ({error}). Run `deltabmi cache clear=true`."
        ) from None
    return index


def _look_up(index: sqlite3.Connection, paths: Sequence[str], found: Signals) -> None:
    def unchanged(entries: list[tuple]) -> list[tuple]:
        return [entry for entry in entries if _stamp(entry[1]) == entry[2]]

    with ThreadPoolExecutor(STAT_THREADS) as threads:
        for start in range(0, len(paths), LOOKUP_CHUNK):
            chunk = paths[start : start + LOOKUP_CHUNK]
            query = f"SELECT * FROM records WHERE path IN ({','.join('?' * len(chunk))})"
            entries = index.execute(query, list(chunk)).fetchall()
            shares = threads.map(unchanged, [entries[part::STAT_THREADS] for part in range(STAT_THREADS)])
            current = {entry[0]: entry[3:] for share in shares for entry in share}
            for at, path in enumerate(chunk, start):
                if path in current:
                    found.rows[at], found.waveforms[at], found.twins[at] = current[path]


def _stamp(files: str) -> str:
    """Size and times of a record's files. ctime also moves when a copy keeps the old mtime."""
    try:
        stats = [Path(file).stat() for file in files.split("\0")]
    except OSError:
        return ""
    return " ".join(f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}" for stat in stats)
