"""Where trials run. A launcher gives slots, each of which runs one task at a time and waits for its result."""

import atexit
import gc
import logging
import os
import shutil
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import loky
from tqdm import tqdm

from deltabmi.commands.catalogue import Config, collect_rarely, print_logs
from deltabmi.commands.sweeps.slurm import Slurm
from deltabmi.cores import end_with, thread_limits
from deltabmi.errors import DeltaBMIError
from deltabmi.options import Count, parse

MOST_CPU_JOBS = 4  # each holds a cohort in memory


class Slot(Protocol):
    def run(self, task: Callable[[], Any], config: Config) -> Any:
        """Raises DeltaBMIError if the task's process is lost."""

    def stop(self) -> None: ...


@dataclass(frozen=True)
class Local:
    kind: Literal["local"]
    jobs: Count | None

    def slots(self, trials: int, trainer: Config) -> list[Slot]:
        cores, gpus = trainer["threads"] or loky.cpu_count(), _gpus(trainer)
        each = trainer.get("devices", 1) or len(gpus) or cores
        jobs = min(trials, self.jobs or max(1, (len(gpus) or min(cores, MOST_CPU_JOBS)) // each))
        level = logging.getLogger("deltabmi").getEffectiveLevel() if jobs == 1 else logging.WARNING
        slots: list[Slot] = []
        for job in range(jobs):
            turn = job * each % max(1, len(gpus))
            own = {"CUDA_VISIBLE_DEVICES": ",".join(gpus[turn:] + gpus[:turn])} if gpus else {}
            slots.append(Worker(thread_limits(max(1, cores // jobs)) | own, level))
        return slots


@dataclass
class Worker:
    """A process that is kept between trials, with its imports and its cohort. One that dies is replaced."""

    environment: dict[str, str]
    log_level: int
    pool: loky.ProcessPoolExecutor | None = None
    latest: Future | None = None

    def run(self, task: Callable[[], Any], config: Config) -> Any:
        self.pool = self.pool or loky.ProcessPoolExecutor(
            1, initializer=_begin, initargs=(os.getpid(), self.log_level), env=self.environment
        )
        try:
            self.latest = self.pool.submit(task)
            return self.latest.result()
        except loky.BrokenProcessPool:
            self.pool = None
            raise DeltaBMIError("Its process was killed, perhaps for lack of memory. Try launcher.jobs=1.") from None

    def stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=not (self.latest and self.latest.done()))


def launcher_of(config: Config) -> Local | Slurm:
    return parse(Slurm, config, "launcher.") if config["kind"] == "slurm" else parse(Local, config, "launcher.")


def _begin(parent: int, log_level: int) -> None:
    end_with(parent)
    collect_rarely()
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep stops its workers itself
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
    print_logs(log_level)


def _gpus(trainer: Config) -> list[str]:
    if trainer["device"] not in ("auto", "cuda") or not shutil.which("nvidia-smi"):
        return []
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]
