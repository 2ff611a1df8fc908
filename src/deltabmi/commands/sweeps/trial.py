"""Runs one trial, in whichever process the launcher gives it."""

import json
import logging
import time
import traceback
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from deltabmi.commands.catalogue import execute
from deltabmi.commands.sweeps.space import Trial
from deltabmi.errors import DeltaBMIError, Pruned, Unavailable
from deltabmi.files import digest, remove

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort
    from deltabmi.runs.folder import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """How a trained model is ranked."""

    metric: str
    sign: int  # -1 if less is better
    target: str
    people: int
    basis: str  # the same for trials that were validated alike, on the same visits


@dataclass(frozen=True)
class Outcome:
    status: Literal["complete", "pruned", "skipped", "failed"]
    seconds: float = 0  # of the whole trial, in this attempt
    reason: str = ""  # may name a file or a person
    metrics: dict[str, float] = field(default_factory=dict)
    standing: Standing | None = None
    cohort: str = ""
    simulated: bool = False

    @property
    def score(self) -> float | None:
        """More is better."""
        return self.standing.sign * self.metrics[self.standing.metric] if self.standing else None


def run_trial(command: str, trial: Trial, journal: Path | None) -> Outcome:
    """With a search's `journal`, a network is pruned if it falls behind those in it."""
    started, config, shared = time.perf_counter(), trial.config, dict[str, Any]()
    try:
        if journal:
            from deltabmi.commands.sweeps.search import pruning

            shared["on_epoch"] = pruning(journal, trial)
        if command == "train":
            shared["cohort"] = _cohort(json.dumps({key: config[key] for key in ("data", "cache")}))
        run: Run = execute(command, config, **shared)
        standing = _standing(run) if command == "train" else None
    except Pruned as error:
        remove(Path(config["out"]) / "checkpoints")
        return Outcome("pruned", time.perf_counter() - started, str(error))
    except Unavailable as error:
        return Outcome("skipped", time.perf_counter() - started, str(error))
    except (DeltaBMIError, OSError) as error:
        return Outcome("failed", time.perf_counter() - started, str(error))
    except Exception as error:  # such as a lack of memory, which need not befall the next trial
        reason = traceback.format_exception_only(error)[0].strip().partition("\n")[0]
        return Outcome("failed", time.perf_counter() - started, reason)
    seconds = time.perf_counter() - started
    return Outcome("complete", seconds, "", run.metrics(), standing, run.info.cohort, run.info.simulated)


@lru_cache(maxsize=1)
def _cohort(config: str) -> "Cohort":
    from deltabmi.commands.building import cohort_of

    return cohort_of(json.loads(config))


def _standing(run: "Run") -> Standing | None:
    model, scores, metrics = run.model(), run.scores(), run.metrics()
    metric, sign = model.ranked_by
    if scores is None or metric not in metrics:
        return None
    used = scores[scores["split"] != "test" if model.cross_fitted else scores["split"] == "val"]
    used = used.dropna(subset="measured") if model.target else used
    people = int(metrics.get("val/n", used["person_id"].nunique()))
    visits = used[["visit_id", "split", "measured"]].to_csv(index=False, float_format="%.6g")
    basis = digest([metric, model.measured_on, model.cross_fitted, people, visits])
    return Standing(metric, sign, model.target, people, basis)
