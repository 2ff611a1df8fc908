"""The run folder: what a command made, and what it was made from."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import yaml

from deltabmi.errors import DeltaBMIError
from deltabmi.files import locked, read_json, remove, whole, write_json, write_text
from deltabmi.models.base import Model
from deltabmi.options import parse
from deltabmi.runs.findings import Section
from deltabmi.stats.calibration import Calibration
from deltabmi.version import VERSION

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
RESULTS: tuple[str, ...] = (
    "model",
    "checkpoints",
    "analyses",
    "borrowed",
    "ancestors",
    "scores.parquet",
    "metrics.json",
    "report.html",
)
RESULTS += ("calibration.json",)
PRETRAINED = Path(__file__).parents[1] / "pretrained"
TRAINING = "training"


@dataclass(frozen=True)
class Step:
    status: Literal["pending", "complete", "reused", "skipped", "failed"]
    reason: str = ""


@dataclass(frozen=True)
class RunInfo:
    """run.json"""

    command: Literal["train", "evaluate", "study"]
    key: str  # of what the folder is about; another key would mix two pieces of work in it
    seed: int
    cohort: str
    simulated: bool
    note: str
    cohort_fingerprint: str
    data_fingerprint: str  # of what the model read
    status: Literal["running", "complete"] = "running"
    steps: dict[str, Step] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # analyses that the cohort could not give, and why
    splits_moved: bool = False  # by fine-tuning, since the first model had seen some held-out people
    format_version: int = FORMAT_VERSION
    package_version: str = VERSION


@dataclass
class Run:
    path: Path
    info: RunInfo
    reused: bool = False  # the command that returned it found it up to date

    @classmethod
    def open(cls, path: str | Path) -> "Run":
        file = Path(path).expanduser().absolute() / "run.json"
        if str(path) == PRETRAINED.name and not file.is_file():  # a user's own folder of that name comes first
            file = PRETRAINED / "run.json"
        if not file.is_file():
            raise DeltaBMIError(
                f"{path} is not a run folder: it has no run.json. Give the `out` of an earlier command."
            )
        stored = read_json(file)
        if isinstance(stored, dict) and stored.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise DeltaBMIError(f"{path} has format version {stored['format_version']}. Upgrade deltabmi to open it.")
        return cls(file.parent, parse(RunInfo, stored, f"{file}: "))

    @classmethod
    def trained(cls, path: str | Path, step: str = "") -> "Run":
        """The run that holds a finished model: the folder itself, or a study's `step`, or else its first model."""
        runs = [run for run in cls.open(path).parts() if run.info.command == "train"]
        if not runs:
            raise DeltaBMIError(f"{path} holds no model. Give the folder that `deltabmi train` wrote.")
        runs.sort(key=lambda run: run.path.name != step)
        if runs[0].info.status != "complete":
            raise DeltaBMIError(f"Training in {path} has not finished. Run the same train command again to resume it.")
        return runs[0]

    def parts(self) -> list["Run"]:
        """This run, then the finished steps of a study."""
        done = [name for name, step in self.info.steps.items() if step.status in ("complete", "reused")]
        return [self, *(Run.open(self.path / Path(name).name) for name in done)]

    def config(self) -> dict[str, Any]:
        return yaml.safe_load((self.path / "config.yaml").read_text(encoding="utf-8"))

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_text(self.path / "config.yaml", yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True))

    def model(self) -> Model:
        return Model.load(self.path / "model")

    @property
    def has_scores(self) -> bool:
        """An exported run has none."""
        return (self.path / "scores.parquet").exists()

    def scores(self) -> "pd.DataFrame | None":
        import pandas as pd

        path = self.path / "scores.parquet"
        try:
            return pd.read_parquet(path) if self.has_scores else None
        except ValueError:
            raise DeltaBMIError(f"{path} is damaged. Restore it from a copy.") from None

    def write_scores(self, scores: "pd.DataFrame") -> None:
        with whole(self.path / "scores.parquet") as partial:
            scores.to_parquet(partial, index=False)

    def borrowed(self) -> dict[str, "pd.DataFrame"]:
        """The scores of other runs that this one learned from, kept so that it does not depend on their folders."""
        import pandas as pd

        return {path.stem: pd.read_parquet(path) for path in sorted(self.path.glob("borrowed/[!.]*.parquet"))}

    def write_borrowed(self, name: str, scores: "pd.DataFrame") -> None:
        with whole(self.path / "borrowed" / f"{name}.parquet") as partial:
            scores.to_parquet(partial)

    def ancestors(self) -> list["pd.DataFrame"]:
        """The people of each model that this one was fine-tuned from."""
        import pandas as pd

        return [pd.read_parquet(path) for path in sorted(self.path.glob("ancestors/[!.]*.parquet"))]

    def write_ancestors(self, tables: Sequence["pd.DataFrame"]) -> None:
        for number, table in enumerate(tables):
            with whole(self.path / "ancestors" / f"{number}.parquet") as partial:
                table.to_parquet(partial, index=False)

    def write_calibration(self, of: "Run", calibration: Calibration) -> None:
        write_json(self.path / "calibration.json", {of.info.key: asdict(calibration)})

    def calibration_of(self, run: "Run") -> Calibration:
        """The correction and interval for a model, in the external cohort that this folder evaluated it on."""
        path = self.path / "calibration.json"
        if not path.is_file() or run.info.key not in (stored := read_json(path)):
            raise DeltaBMIError(
                f"{self.path} is no external evaluation of this model. Make one with "
                "`deltabmi evaluate run=RUN data=… out=DIR`."
            )
        return parse(Calibration, stored[run.info.key], f"{path}: ")

    def metrics(self) -> dict[str, float]:
        return read_json(self.path / "metrics.json")

    def own_sections(self) -> dict[str, Section]:
        stored = sorted((self.path / "analyses").glob("[!.]*/findings.json"))
        return {file.parent.name: Section.read(file.parent) for file in stored}

    def sections(self) -> list[Section]:
        """A study shows what its steps made, not what `evaluate` has added to a model's folder since."""
        sections = [
            section
            for run in self.parts()
            for name, section in run.own_sections().items()
            if run is self or run.info.command != "train" or name == TRAINING
        ]
        titles = Counter(section.title for section in sections)
        sections = [
            replace(one, title=f"{one.title} ({one.folder.parents[1].name})") if titles[one.title] > 1 else one
            for one in sections
        ]
        return sorted(sections, key=lambda section: section.rank)

    def keep_aside(self, analysis: str) -> Path | None:
        """Copy results that are about to be replaced, and say where to."""
        section = self.own_sections().get(analysis)
        if section is None:
            return None
        with whole(kept := self.path / "replaced" / f"{analysis}-{section.key[:8]}") as partial:
            shutil.copytree(section.folder, partial)
        return kept

    def update(self, **changes: Any) -> None:
        self.info = replace(self.info, **changes)
        write_json(self.path / "run.json", asdict(self.info))

    def publish(self) -> None:
        """Rebuild metrics.json and report.html from the stored findings."""
        from deltabmi.runs.report import render_report

        sections = self.sections()
        metrics: dict[str, float] = {}
        for section in sections:
            step = section.folder.parents[1].name  # tells apart what two steps of a study both report
            metrics |= {f"{step}/{name}" if name in metrics else name: value for name, value in section.metrics.items()}
        write_json(self.path / "metrics.json", metrics)
        write_text(self.path / "report.html", render_report(self.info, sections))


def require_writable(path: Path, command: str) -> None:
    """Refuse a folder that holds a user's files, or another command's results."""
    if (path / "run.json").is_file():
        if (other := Run.open(path).info.command) != command:
            raise DeltaBMIError(f"{path} holds the results of `deltabmi {other}`. Give another folder with out=DIR.")
    elif path.exists() and (not path.is_dir() or any(path.glob("[!.]*"))):
        raise DeltaBMIError(f"{path} exists and is neither empty nor a run folder. Give a new one with out=DIR.")


@contextmanager
def writing(path: Path, info: RunInfo, overwrite: bool) -> Iterator[Run]:
    """Start a run, or go on with the one of the same key. Any other results give way only to `overwrite`."""
    require_writable(path, info.command)
    with locked(path):
        run = Run.open(path) if (path / "run.json").is_file() else Run(path, info)
        if run.info.key != info.key:
            if not overwrite and any((path / name).exists() for name in RESULTS):
                raise DeltaBMIError(
                    f"{path} holds {'a model' if info.command == 'train' else 'results'} made with other settings "
                    "or data. Give a new folder with out=DIR, or replace what is there with overwrite=true."
                )
            run.update(status="running")
            for name in RESULTS:
                remove(path / name)
        run.info = replace(info, status=run.info.status, steps=run.info.steps, skipped=run.info.skipped)
        run.update()
        yield run
