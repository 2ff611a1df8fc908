import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from deltabmi import DeltaBMIError
from deltabmi.ecg import parallel
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.preprocessing import Preprocessing, prepare_files
from tests.helpers import heartbeat, write_ecg

SETTINGS = Preprocessing(("I", "V2"), 100, (0.5, 40), (50,))


@pytest.fixture
def paths(tmp_path):
    return [str(write_ecg(tmp_path / f"r{seed}", heartbeat(seed=seed))) for seed in range(6)]


@pytest.fixture
def cache(tmp_path):
    return Cache(str(tmp_path / "place"), workers=1, max_unusable=0.2)


@pytest.fixture
def reads(monkeypatch):
    """The files that were preprocessed, two to a chunk."""
    seen = []
    monkeypatch.setattr(parallel, "FILES_PER_CHUNK", 2)
    monkeypatch.setattr(
        parallel, "prepare_files", lambda files, **how: seen.extend(files) or prepare_files(files, **how)
    )
    return seen


def assert_right(signals, paths, settings=SETTINGS):
    expected = [ecg.row for ecg in prepare_files([Path(path) for path in paths], settings)]
    np.testing.assert_array_equal(signals.open()[signals.rows], expected)


def test_each_file_is_read_once_until_it_or_the_settings_change(cache, paths, reads, tmp_path):
    cache.signals(paths, SETTINGS)
    assert_right(cache.signals(paths[::-1], SETTINGS), paths[::-1])
    assert len(reads) == 6

    before = (tmp_path / "r2.dat").stat()
    shutil.copyfile(tmp_path / "r3.dat", tmp_path / "r2.dat")
    os.utime(tmp_path / "r2.dat", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_right(cache.signals(paths, SETTINGS), paths)
    assert len(reads) == 7

    other = replace(SETTINGS, band_hz=(1, 40))
    assert_right(cache.signals(paths, other), paths, other)


def test_an_interrupted_fill_keeps_its_finished_chunks(cache, paths, reads, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        fsync, calls = os.fsync, iter([True, True, False])
        patch.setattr(os, "fsync", lambda fd: fsync(fd) if next(calls) else (_ for _ in ()).throw(KeyboardInterrupt))
        cache.signals(paths, SETTINGS)
    reads.clear()
    assert_right(cache.signals(paths, SETTINGS), paths)
    assert len(reads) == 2


def test_a_truncated_cache_is_refilled(cache, paths):
    file = cache.signals(paths, SETTINGS).file
    os.truncate(file, file.stat().st_size // 2 + 7)
    assert_right(cache.signals(paths, SETTINGS), paths)


def test_concurrent_runs_share_the_work(cache, paths, reads):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda order: cache.signals(order, SETTINGS), [paths, paths[::-1]])
    assert_right(first, paths)
    assert_right(second, paths[::-1])
    assert len(reads) == 6


def test_worker_processes_give_the_same_signals_in_order(cache, paths, monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_A_POOL", 1)
    monkeypatch.setattr(parallel, "FILES_PER_CHUNK", 1)
    assert_right(replace(cache, workers=2).signals(paths, SETTINGS), paths)


def test_a_few_bad_files_are_listed_and_many_stop_the_run(cache, paths, tmp_path):
    signals = cache.signals([*paths, str(tmp_path / "gone")], SETTINGS)
    assert signals.rows[6] == -1
    assert signals.problems[6][0] == "file not found"
    with pytest.raises(DeltaBMIError, match=r"More than 20%.*file not found"):
        cache.signals([*paths, *(str(tmp_path / f"gone{n}") for n in range(3))], SETTINGS)


def test_space_is_checked_first(cache, paths, reads, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(DeltaBMIError, match=r"cache\.dir"):
        cache.signals(paths, SETTINGS)
    assert not reads


def test_it_is_private_and_clearing_takes_nothing_else(cache, paths):
    cache.signals(paths, SETTINGS)
    (cache.root.parent / "thesis.txt").touch()
    assert cache.root.stat().st_mode & 0o077 == 0
    cache.clear()
    assert [path.name for path in cache.root.parent.iterdir()] == ["thesis.txt"]
