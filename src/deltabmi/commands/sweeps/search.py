"""Adaptive search by Optuna's ask and tell. Its journal is a file, which trials on other machines can share."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from deltabmi.commands.building import cohort_of
from deltabmi.commands.sweeps.space import Interval, Space, Trial
from deltabmi.commands.sweeps.trial import Outcome
from deltabmi.errors import DeltaBMIError, Pruned
from deltabmi.files import digest, remove
from deltabmi.models.base import OnEpoch
from deltabmi.options import parse

NAME = "search"
RANDOM_TRIALS = 8  # before the sampler learns from results
FIRST_LOOK, KEPT_ONE_IN = 0.2, 3  # the share of its epochs that every trial gets; then the best third go on
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


class Search:
    def __init__(self, space: Space) -> None:
        self.space, self.journal = space, space.out / "search.jsonl"
        first = space.examples()[0].config
        subject = {key: value for key, value in first.items() if key not in ("logger", "cache", "overwrite", "out")}
        subject["trainer"] = [first["trainer"][key] for key in ("precision", "max_minutes")]
        key = digest([subject, space.swept, space.settings.seed, cohort_of(first).fingerprint])
        if self.journal.exists() and _open(self.journal)[0].user_attrs.get("key", key) != key:
            if not first["overwrite"]:
                raise DeltaBMIError(
                    f"{space.out} holds a search with other settings or data. Give a new folder with out=DIR, or "
                    "replace it with overwrite=true."
                )
            remove(self.journal)
        self.study, _ = _open(self.journal)
        self.study.set_user_attr("key", key)
        self.distributions = {name: _distribution(values) for name, values in space.swept.items()}
        for stored in self.study.get_trials(states=[TrialState.RUNNING]):
            if "values" not in stored.user_attrs:  # killed while it was being drawn
                self.study.tell(stored.number, state=TrialState.FAIL)

    def finished(self) -> list[tuple[Trial, Outcome]]:
        return [
            (self._trial(stored), parse(Outcome, stored.user_attrs["outcome"], f"{self.journal}: "))
            for stored in self.study.trials
            if stored.state in STATES.values()
        ]

    def trials(self) -> Iterator[Trial]:
        """Those that a kill cut short, then new ones, each drawn when asked for. Earlier failures are made up for."""
        wanted = self.space.size - len(self.study.get_trials(states=[*STATES.values(), TrialState.RUNNING]))
        yield from map(self._trial, self.study.get_trials(states=[TrialState.RUNNING]))
        for _ in range(wanted):
            drawn = sum("values" in stored.user_attrs for stored in self.study.trials)
            # A seed for each trial, so that a resumed search draws what an unbroken one does.
            seed = int(digest([self.space.settings.seed, drawn])[:7], 16)
            self.study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
            asked = self.study.ask(self.distributions)
            values = {key: f"{v:.3g}" if isinstance(v, float) else str(v) for key, v in asked.params.items()}
            asked.set_user_attr("values", values)
            yield self.space.trial(asked.number, values)

    def tell(self, trial: Trial, outcome: Outcome) -> None:
        _live(self.journal, trial.number).set_user_attr("outcome", asdict(outcome))
        state = STATES.get(outcome.status, TrialState.FAIL)
        unranked = state is TrialState.COMPLETE and outcome.score is None
        self.study.tell(trial.number, outcome.score, TrialState.FAIL if unranked else state)

    def _trial(self, stored: optuna.trial.FrozenTrial) -> Trial:
        return self.space.trial(stored.number, stored.user_attrs["values"])


def pruner(epochs: int) -> optuna.pruners.BasePruner:
    return optuna.pruners.SuccessiveHalvingPruner(math.ceil(FIRST_LOOK * epochs), KEPT_ONE_IN)


def pruning(journal: Path, trial: Trial) -> OnEpoch:
    """A callback that raises Pruned."""
    epochs = trial.config["model"].get("epochs", 0) * (trial.config.get("folds") or 1)
    live = _live(journal, trial.number)
    live.study.pruner = pruner(max(1, epochs))

    def on_epoch(row: Mapping[str, float]) -> None:
        with warnings.catch_warnings(action="ignore"):  # a resumed trial reports its first epochs again
            live.report(row["val/r2"] if "val/r2" in row else -row["val/error_uv"], int(row["epoch"]))
        if row["epoch"] < epochs and live.should_prune():
            raise Pruned(f"It was behind after epoch {row['epoch']:g}.")

    return on_epoch


def _open(journal: Path) -> tuple[optuna.Study, JournalStorage]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    lock = JournalFileOpenLock(str(journal), grace_period=5)  # seconds until a killed writer's lock is broken
    storage = JournalStorage(JournalFileBackend(str(journal), lock))
    return optuna.create_study(storage=storage, study_name=NAME, direction="maximize", load_if_exists=True), storage


def _live(journal: Path, number: int) -> optuna.Trial:
    study, storage = _open(journal)
    return optuna.Trial(
        study, storage.get_trial_id_from_study_id_trial_number(storage.get_study_id_from_name(NAME), number)
    )


def _distribution(values: list[str] | Interval) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    if values.whole:
        return IntDistribution(int(values.low), int(values.high), values.log)
    return FloatDistribution(values.low, values.high, values.log)
