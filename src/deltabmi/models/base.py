"""The interface that every model has, and how a model is saved and found again."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError
from deltabmi.files import digest, read_json, whole, write_json
from deltabmi.options import Count, Positive, parse

if TYPE_CHECKING:
    import pandas as pd

    from deltabmi.cohort.cohort import Cohort
    from deltabmi.ecg.parallel import Read

PACKAGE = "deltabmi.models."
IDENTITY = ["visit_id", "person_id", "split", "fold", "content", "measured"]  # the first columns of any scores


@dataclass(frozen=True)
class Trainer:
    """The hardware to compute on, and for how long."""

    device: Literal["auto", "cpu", "cuda", "mps"]
    precision: Literal["auto", "bf16", "float32"]
    threads: Count | None
    max_minutes: Positive | None
    devices: Count | None = 1  # on each node; None is all of them
    nodes: Count = 1
    compile: bool = False


@dataclass(frozen=True)
class Inputs:
    """The visits that a model can read, and those it cannot."""

    visits: "pd.DataFrame"  # cohort columns, `measured`, and `content`: a fingerprint of what the model reads
    left_out: "pd.DataFrame"  # as Cohort.problems
    data: Any  # the model's own handle on their features
    details: str = ""  # a fingerprint of whatever else its scores depend on
    refused: "pd.DataFrame | None" = None  # as `visits`, for recordings that were left out
    settings: str = ""  # a fingerprint of what only the fit depends on

    @cached_property
    def fingerprint(self) -> str:
        """Changes when anything that a score depends on does; not when the cohort gains a column."""
        identity = self.visits[["visit_id", "person_id", "split", "measured", "content"]]
        return digest(identity.to_csv(index=False, float_format="%.6g", lineterminator="\n") + self.details)


OnEpoch = Callable[[Mapping[str, float]], None]


def unheeded(metrics: Mapping[str, float]) -> None:
    return None


@dataclass(frozen=True)
class Job:
    """What a fit needs besides its data."""

    seed: int
    trainer: Trainer
    workspace: Path  # a fit that was killed resumes from what it left here
    on_epoch: OnEpoch = unheeded  # an error that it raises ends the fit
    start: "Model | None" = None  # a finished model of the same architecture, to go on from


class Model(ABC):
    """A subclass is a dataclass of options. `fit` adds the learned state, which `save` writes."""

    reads_tables: ClassVar[bool] = False  # rather than ECG files
    learns_from_everyone: ClassVar[bool] = False  # without a target, so that nobody need be held out
    takes_any_blocks: ClassVar[bool] = False  # a person may lack some, and another run's `delta` may be one
    for_new_people: ClassVar[str] = "the mean of those models"  # of its folds
    explained_by: ClassVar[str] = "explain"  # the analysis that `deltabmi explain` runs
    ranked_by: ClassVar[tuple[str, int]] = ("val/r2", 1)  # the metric of a sweep, and -1 if less is better
    architecture: ClassVar[tuple[str, ...]] = ()  # the options that fine-tuning must keep; none if it has no such use
    target: str  # empty if it learns without one

    @property
    def title(self) -> str:
        return "Training"

    @property
    def source(self) -> str:
        """What to call its scores beside those of other runs."""
        return "ECG"

    @property
    def cross_fitted(self) -> bool:
        """Whether it learned from everyone, and scored each person with a model that had not seen them."""
        return False

    @property
    def measured_on(self) -> Any:
        """Whatever gives its validation metric a meaning, besides the people and their target values."""
        return self.target

    @property
    def starting_point(self) -> "Model":
        """What fine-tuning goes on from."""
        return self

    def inputs_from(self, block: str) -> list[str]:
        """The features of a block that its scores may rest on."""
        return []

    def in_folds(self, folds: int) -> "Model":
        """A model that gives everyone a score that analyses may use; itself, if it does so already."""
        return self

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """Those of `predict`."""

    def choose_target(self, cohort: "Cohort", asked: str) -> str:
        return ""

    @abstractmethod
    def prepare(self, cohort: "Cohort", target: str, cache: Cache) -> Inputs: ...

    @abstractmethod
    def fit(self, inputs: Inputs, target: str, job: Job) -> "pd.DataFrame":
        """Learn from the training people, choose on the validation people, and return any learning curve."""

    @abstractmethod
    def score(self, inputs: Inputs, trainer: Trainer) -> "pd.DataFrame":
        """One row per visit; `held_out` marks those that analyses may use."""

    @abstractmethod
    def score_external(self, inputs: Inputs, trainer: Trainer) -> "pd.DataFrame":
        """As `score`, for a cohort that the model has not seen."""

    @abstractmethod
    def validation_metrics(self, scores: "pd.DataFrame") -> dict[str, float]: ...

    @abstractmethod
    def summarise(self, metrics: Mapping[str, float]) -> str:
        """A clause that tells the validation metrics; whole sentences, if it learns from everyone."""

    def tables(self) -> dict[str, tuple["pd.DataFrame", str]]:
        """What else it has to show of itself, with captions."""
        return {}

    def private_files(self) -> dict[str, Callable[[Path], object]]:
        """Writers, by file name, of what a fit made for each person."""
        return {}

    def predict(self, read: "Read", trainer: Trainer) -> Iterator["pd.DataFrame"]:
        """Rows for new ECG files, in order and a chunk at a time."""
        raise DeltaBMIError("This model reads a table, not ECG files.")

    @abstractmethod
    def describe(self) -> str:
        """The methods paragraph."""

    @abstractmethod
    def write_state(self, folder: Path) -> None:
        """Each class writes its own part, after that of `super()`."""
        return None

    @abstractmethod
    def read_state(self, folder: Path) -> None:
        return None

    def save(self, folder: Path) -> None:
        kind = f"{type(self).__module__.removeprefix(PACKAGE)}.{type(self).__name__}"
        with whole(folder) as partial:
            write_json(partial / "model.json", {"kind": kind, "target": self.target, "options": asdict(self)})  # type: ignore[call-overload]
            self.write_state(partial)

    @staticmethod
    def load(folder: Path) -> "Model":
        """Rebuild a saved model. The folder chooses among this package's models and can name nothing else."""
        path = folder / "model.json"
        stored = read_json(path)
        model = parse(_model_class(str(stored.get("kind")), path), stored.get("options"), f"{path}: ")
        model.target = str(stored.get("target"))
        model.read_state(folder)
        return model


def _model_class(kind: str, path: Path) -> type[Model]:
    module, _, name = kind.rpartition(".")
    try:
        found = getattr(import_module(PACKAGE + module), name) if re.fullmatch(r"(\w+\.)+\w+", kind) else None
    except (ModuleNotFoundError, AttributeError):
        found = None
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise DeltaBMIError(f"{path} holds a model of the kind '{kind}', which this version lacks. Upgrade deltabmi.")
    return found
