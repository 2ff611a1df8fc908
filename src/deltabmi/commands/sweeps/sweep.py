"""The loop of a multirun: hands trials to the launcher's slots, and ends in a leaderboard."""

import logging
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deltabmi.commands.sweeps.launchers import Local, Slot, Slurm, Worker
from deltabmi.commands.sweeps.space import Space, Trial
from deltabmi.commands.sweeps.trial import Outcome, run_trial
from deltabmi.errors import DeltaBMIError
from deltabmi.files import locked

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def sweep(space: Space, launcher: Local | Slurm) -> "pd.DataFrame":
    """A grid runs every trial, and each reuses or resumes its own folder. A search goes on from its journal."""
    examples = space.examples()
    slots = launcher.slots(space.size, examples[0].config["trainer"])
    with locked(space.out, tidy=["."]):  # a trial may still be at work on a cluster
        search = None
        if space.adaptive:
            from deltabmi.commands.sweeps.search import Search

            search = Search(space)
        results = search.finished() if search else []
        journal = search.journal if search and space.settings.prune else None
        log.info("%d trials, %d at a time", space.size, len(slots))
        for trial, outcome in _outcomes(space, search.trials() if search else iter(examples), slots, journal):
            if search:
                search.tell(trial, outcome)
            results.append((trial, outcome))
            log.info("[%d/%d] %s", len(results), space.size, _line(trial, outcome))

        from deltabmi.commands.sweeps.leaderboard import publish

        results.sort(key=lambda result: result[0].number)
        board = publish(space, results)
    failed = [(trial, outcome) for trial, outcome in results if outcome.status == "failed"]
    if (nothing := "complete" not in {*board["status"]}) or (failed and not search):
        count = "No trial finished" if nothing else f"{len(failed)} of {len(results)} trials failed"
        raise DeltaBMIError(f"{count}. {_line(*[*failed, *results][0])}")
    return board


def _outcomes(
    space: Space, trials: Iterator[Trial], slots: list[Slot], journal: Path | None
) -> Iterator[tuple[Trial, Outcome]]:
    """A trial is drawn only when a slot is free, so that it can learn from all that have ended."""
    free, running = list(slots), dict[Future, tuple[Trial, Slot]]()
    threads = ThreadPoolExecutor(len(slots))
    try:
        while True:
            while free and (trial := next(trials, None)):
                slot = free.pop()
                task = partial(run_trial, space.command, _within(trial, slot), journal)
                running[threads.submit(slot.run, task, trial.config)] = trial, slot
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                trial, slot = running.pop(future)
                free.append(slot)
                try:
                    outcome = future.result()
                except DeltaBMIError as error:
                    outcome = Outcome("failed", reason=str(error))
                yield trial, outcome
    finally:
        for slot in slots:
            slot.stop()
        threads.shutdown(wait=False)


def _within(trial: Trial, slot: Slot) -> Trial:
    """`trainer.threads` is for the whole sweep here; a worker's environment already holds its part."""
    if not isinstance(slot, Worker):
        return trial
    return replace(trial, config=trial.config | {"trainer": trial.config["trainer"] | {"threads": None}})


def _line(trial: Trial, outcome: Outcome) -> str:
    values = " ".join(f"{key}={value}" for key, value in trial.values.items())
    result = f" {outcome.status}. {outcome.reason}"
    if outcome.standing:
        result = f": {outcome.standing.metric} {outcome.metrics[outcome.standing.metric]:.3f}"
    return f"Trial {trial.number}{values and f' ({values})'}{result.rstrip()}"
