"""cohort.yaml: how a user's own files, columns, units and codes map onto a cohort."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from deltabmi.errors import DeltaBMIError
from deltabmi.options import NonNegative, parse


@dataclass(frozen=True)
class Spelling:
    """How values are written. It can be declared for the whole cohort, or for one table."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing: tuple[str, ...] | dict[str, tuple[str, ...]] = ()


@dataclass(frozen=True)
class TableSpec(Spelling):
    file: str | None = None
    sheet: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # our name: the file's name
    units: dict[str, str] = field(default_factory=dict)
    where: dict[str, tuple[str, ...]] = field(default_factory=dict)
    exclude: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class VisitsSpec(TableSpec):
    sex: dict[Literal["male", "female"], tuple[str, ...]] = field(default_factory=dict)
    categorical: tuple[str, ...] = ()


@dataclass(frozen=True)
class DiagnosesSpec(TableSpec):
    system: str | None = None


@dataclass(frozen=True)
class BlockSpec(TableSpec):
    features: tuple[str, ...] = ()
    max_gap_days: NonNegative | None = None
    scale: Literal["raw", "log", "counts", "proportions"] = "raw"
    batch: str | None = None
    below_detection: tuple[str, ...] = ()
    scaling: Literal["stored", "cohort"] = "stored"  # when a model of another cohort reads it


@dataclass(frozen=True)
class ExternalSpec:
    root: str
    config: str | None = None


@dataclass(frozen=True)
class OutcomeSpec:
    label: str | None = None
    codes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # system: patterns
    prevalent_codes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    any_of: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description(Spelling):
    name: str = "cohort"
    simulated: bool = False
    note: str = ""
    visits: VisitsSpec = field(default_factory=VisitsSpec)
    people: TableSpec = field(default_factory=TableSpec)
    diagnoses: DiagnosesSpec = field(default_factory=DiagnosesSpec)
    blocks: dict[str, BlockSpec] = field(default_factory=dict)
    genotypes: str | None = None
    outcomes: dict[str, OutcomeSpec] = field(default_factory=dict)
    external: ExternalSpec | None = None


LISTS = {"missing", "features", "any_of", "categorical", "below_detection"}
MAPS_OF_LISTS = {"missing", "where", "exclude", "sex", "codes", "prevalent_codes"}


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text (YAML would turn code 042 into 34), and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' stands twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_description(path: Path) -> Description:
    try:
        content = yaml.load(path.read_bytes(), _TextLoader) or {}
    except yaml.YAMLError as error:
        raise DeltaBMIError(
            f"{path} is not valid YAML: {' '.join(str(error).split())} Save it as UTF-8, indented with spaces."
        ) from None
    return parse(Description, _with_lists(content), f"{path}: ")


def _with_lists(node: Any, key: str = "", parent: str = "") -> Any:
    """Drop keys left empty, and let a single value stand for a list of one."""
    if isinstance(node, dict):
        return {name: _with_lists(value, name, key) for name, value in node.items() if value != ""}
    wants_list = (key in LISTS or parent in MAPS_OF_LISTS) and parent not in ("columns", "units")
    if key in ("scale", "scaling") and isinstance(node, str) and parent != "columns":
        return [node] if wants_list else node.lower()
    return [node] if wants_list and isinstance(node, str) else node
