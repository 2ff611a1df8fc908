"""Starts the further processes of one fit.

Only the first process reads the cohort and writes results. It leaves the others their work in a folder of its own,
so a command is never run twice, and no socket takes orders.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import loky
from threadpoolctl import threadpool_limits

from deltabmi.cores import end_with, thread_limits
from deltabmi.errors import DeltaBMIError
from deltabmi.files import whole

MAILBOX = "DELTABMI_MAILBOX"  # in a job of several nodes, a folder that all of them see
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Rank:
    """One process's place among `devices` on each of `nodes`."""

    devices: int
    nodes: int
    folder: Path | None = None  # where they meet
    node: int = 0
    device: int = 0

    @property
    def count(self) -> int:
        return self.devices * self.nodes

    @property
    def number(self) -> int:
        return self.node * self.devices + self.device

    @property
    def part(self) -> slice:
        return slice(self.number, None, self.count)


@contextmanager
def team(work: Callable[[Rank], None], devices: int, nodes: int, threads: int | None) -> Iterator[Rank]:
    """Have every other rank do `work`, and yield the first rank for the caller to take."""
    if devices * nodes == 1:
        yield Rank(1, 1)
        return
    if nodes > 1 and MAILBOX not in os.environ:
        raise DeltaBMIError(f"trainer.nodes={nodes} needs launcher=slurm, which starts the other nodes.")
    with TemporaryDirectory(dir=os.environ.get(MAILBOX), ignore_cleanup_errors=True) as name:
        first, each = Rank(devices, nodes, folder := Path(name)), max(1, (threads or loky.cpu_count()) // devices)
        with whole(folder / "work") as file:
            file.write_bytes(pickle.dumps((first, each)) + pickle.dumps(work))
        with _started(folder, node=0) as helpers, threadpool_limits(each):
            while len(list(folder.glob("ready-*"))) < first.count - 1:
                if any(helper.poll() is not None for helper in helpers):
                    raise DeltaBMIError("A training process could not start; its error is above.")
                time.sleep(PAUSE_SECONDS)
            yield first


@contextmanager
def leading(mailbox: Path) -> Iterator[None]:
    """On the first node: fits go to the nodes that `serve` this mailbox, until the context ends."""
    mailbox.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ[MAILBOX] = str(mailbox)
    try:
        yield
    finally:
        del os.environ[MAILBOX]
        (mailbox / "done").touch()


def serve(mailbox: Path, node: int) -> None:
    """On any other node: take part in each fit, until the first node is done."""
    while not (mailbox / "done").exists():
        for work in mailbox.glob("*/work"):
            with _started(work.parent, node) as helpers:
                while work.exists():
                    if any(helper.poll() for helper in helpers) and work.exists():
                        raise DeltaBMIError(f"A training process on node {node} failed; its error is above.")
                    time.sleep(PAUSE_SECONDS)
        time.sleep(PAUSE_SECONDS)


@contextmanager
def _started(folder: Path, node: int) -> Iterator[list[subprocess.Popen]]:
    with (folder / "work").open("rb") as file:
        first, threads = pickle.load(file)
    command = [sys.executable, "-c", f"from {__name__} import help_out; help_out()", str(folder), str(os.getpid())]
    helpers = [
        subprocess.Popen([*command, str(node), str(device)], env=os.environ | thread_limits(threads))
        for device in range(0 if node else 1, first.devices)
    ]
    try:
        yield helpers
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def help_out() -> None:
    """The whole life of a further process."""
    path, (parent, node, device) = Path(sys.argv[1]) / "work", map(int, sys.argv[2:])
    end_with(parent)
    with path.open("rb") as file:
        (first, _), work = pickle.load(file), pickle.load(file)
    path.with_name(f"ready-{node}-{device}").touch()
    work(replace(first, node=node, device=device))
