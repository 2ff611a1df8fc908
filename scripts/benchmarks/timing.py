"""What the benchmarks share."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

DELTABMI = shutil.which("deltabmi", path=Path(sys.executable).parent)
REPEATS = 3


def median_seconds(jobs, repeats=REPEATS):
    """The jobs take turns, so that a slow minute of the machine falls on all of them."""
    times = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: sorted(values)[len(values) // 2] for name, values in times.items()}


def command(*arguments, status=0):
    def run():
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
        assert done.returncode == status, done.stderr

    return run
