"""launcher=slurm: a job for each task through submitit, requeued when its time runs out."""

import logging
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from deltabmi.commands.catalogue import Config, print_logs
from deltabmi.cores import thread_limits
from deltabmi.errors import DeltaBMIError
from deltabmi.files import digest, read_json, remove, write_json
from deltabmi.models.ranks import leading, serve
from deltabmi.options import Count, Positive, Whole

log = logging.getLogger(__name__)

POLL_SECONDS, QUEUE_SECONDS = 0.5, 10
WARNING_SECONDS = 90  # Slurm may send its signal up to a minute earlier still
DISK_DELAY_SECONDS = 30  # a shared disk may show a job's result only after the job has left the queue


@dataclass(frozen=True)
class Slurm:
    """The options are explained in configs/launcher/slurm.yaml."""

    kind: Literal["slurm"]
    jobs: Count
    partition: str | None
    account: str | None
    minutes: Count
    requeues: Whole
    cpus: Count
    gpus: Whole
    memory_gb: Positive | None
    setup: tuple[str, ...]
    extra: dict[str, str]

    def slots(self, trials: int, trainer: Config) -> list[Any]:
        if not shutil.which("sbatch"):
            raise DeltaBMIError("launcher=slurm needs the command sbatch. Run this on the cluster's login node.")
        return [Submitter(self) for _ in range(min(trials, self.jobs))]

    def run_one(self, task: Callable[[], Any], config: Config) -> Any:
        from deltabmi.commands.building import check_run_options
        from deltabmi.commands.terminal import show_section

        check_run_options(config)  # rather than after hours in the queue
        if not (config["out"] or config.get("run")):
            raise DeltaBMIError("Say where the results go, with out=DIR.")
        (slot,) = self.slots(1, config["trainer"])
        try:
            run = slot.run(task, config)
        finally:
            slot.stop()
        for section in run.sections():
            show_section(section)
        log.info("Report: %s", run.path / "report.html")
        return run

    def executor(self, folder: Path, nodes: int) -> Any:
        import submitit

        executor = submitit.SlurmExecutor(folder, max_num_timeout=self.requeues + 1)
        options = {
            "partition": self.partition,
            "account": self.account,
            "gpus_per_node": self.gpus,
            "mem": self.memory_gb and f"{round(self.memory_gb * 1024)}M",
        }
        executor.update_parameters(
            job_name="deltabmi",
            time=self.minutes,
            signal_delay_s=min(WARNING_SECONDS, 10 * self.minutes),
            nodes=nodes,
            ntasks_per_node=1,
            cpus_per_task=self.cpus,
            stderr_to_stdout=True,
            setup=[*(f"export {name}={value}" for name, value in thread_limits(self.cpus).items()), *self.setup],
            srun_args=["--kill-on-bad-exit", f"--cpus-per-task={self.cpus}"],
            additional_parameters=self.extra,
            **{name: value for name, value in options.items() if value},
        )
        return executor


@dataclass(frozen=True)
class OnNodes:
    """A task as each of the job's nodes runs it. It returns its errors, so that they arrive as they are."""

    task: Callable[[], Any]

    def __call__(self) -> Any:
        import submitit

        job = submitit.JobEnvironment()
        mailbox = job.paths.folder / f"mailbox-{job.job_id}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
        if job.global_rank:
            return serve(mailbox, job.global_rank)
        print_logs()
        try:
            with leading(mailbox):
                return self.task()
        except (DeltaBMIError, OSError) as error:
            return error

    def checkpoint(self) -> Any:
        """submitit asks what to requeue. The same task will do, since it resumes by itself."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


@dataclass
class Submitter:
    options: Slurm
    stopped: threading.Event = field(default_factory=threading.Event)
    job: Any = None

    def run(self, task: Callable[[], Any], config: Config) -> Any:
        """If the job is still there from a command that was cut off, wait for it rather than submit another."""
        import submitit
        from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

        folder = Path(config["out"] or config["run"]).expanduser().absolute() / ".slurm"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        note = folder / f"{digest(config)}.json"
        try:
            if note.exists() and _is_queued(number := str(read_json(note)), since=time.monotonic()):
                job = self.job = submitit.SlurmJob[Any](folder, number)
            else:
                executor = self.options.executor(folder, config["trainer"].get("nodes", 1))
                job = self.job = executor.submit(OnNodes(task))
                write_json(note, job.job_id)
        except (FailedJobError, FailedSubmissionError) as error:
            reason = str(error).strip().splitlines()[0]
            raise DeltaBMIError(f"Slurm refused the job ({reason}). Check the launcher's options.") from None
        first = submitit.SlurmJob[Any](folder, job.job_id)  # the task on the first node
        log.info("Slurm job %s; its log is %s", job.job_id, first.paths.stdout)
        self._wait(first)
        self.job = None
        remove(note)
        try:
            result = first.result() if first.paths.result_pickle.exists() else None
        except (FailedJobError, UncompletedJobError):
            result = None
        if result is None:
            raise DeltaBMIError(f"Slurm job {job.job_id} ended without a result. See {first.paths.stdout}")
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        self.stopped.set()
        if self.job:
            self.job.cancel(check=False)

    def _wait(self, job: Any) -> None:
        """By squeue, since submitit's own way needs an accounting database, which a cluster may lack."""
        submitted = last_seen = time.monotonic()
        while not job.paths.result_pickle.exists() and time.monotonic() < last_seen + DISK_DELAY_SECONDS:
            if self.stopped.wait(POLL_SECONDS):
                raise DeltaBMIError("It was stopped.")
            if time.monotonic() > submitted + QUEUE_SECONDS and _is_queued(job.job_id):
                last_seen = time.monotonic()


def _is_queued(number: str, since: float | None = None) -> bool:
    queued = _queue(since or time.monotonic() // QUEUE_SECONDS)
    return queued is None or number in queued


@lru_cache(maxsize=1)
def _queue(moment: float) -> list[str] | None:
    """One question for all waiting slots. None if Slurm does not answer."""
    listed = subprocess.run(["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True)
    return None if listed.returncode else listed.stdout.split()
