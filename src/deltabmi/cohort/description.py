"""cohort.yaml: how a user's own files, columns, units and codes map onto a cohort."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

import yaml

from deltabmi.ecg.formats.common import Declared
from deltabmi.errors import DeltaBMIError
from deltabmi.options import NonNegative, parse


@dataclass(frozen=True)
class Spelling:
    """How values are written. It can be declared for the whole cohort, or for one table."""

    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    ignore_leading_zeros: bool = False  # of identifiers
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
class VitalsSpec(VisitsSpec):
    max_gap_days: NonNegative = 30


@dataclass(frozen=True)
class EcgSpec(Declared):
    files: str | None = None  # a folder of exports, or each visit's file as in ecgs/{person_id}.xml
    one_per_person: bool = False


@dataclass(frozen=True)
class WideSpec:
    code: str  # a pattern for several columns, or one column of lists
    date: str


@dataclass(frozen=True)
class DiagnosesSpec(TableSpec):
    system: str | None = None
    wide: dict[str, WideSpec] = field(default_factory=dict)  # by system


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
    ecg: EcgSpec = field(default_factory=EcgSpec)
    vitals: VitalsSpec | None = None
    follow_up_ends: date | None = None
    people: TableSpec = field(default_factory=TableSpec)
    diagnoses: DiagnosesSpec = field(default_factory=DiagnosesSpec)
    blocks: dict[str, BlockSpec] = field(default_factory=dict)
    genotypes: str | None = None
    outcomes: dict[str, OutcomeSpec] = field(default_factory=dict)
    external: ExternalSpec | None = None


MAX_BYTES, MAX_VALUES = 2 * 2**20, 500_000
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
    if path.stat().st_size > MAX_BYTES:
        raise DeltaBMIError(f"{path} is larger than {MAX_BYTES // 2**20} MB, which no cohort.yaml needs.")
    try:
        content = yaml.load(path.read_bytes(), _TextLoader) or {}
        _count(content, [MAX_VALUES])
    except RecursionError:
        raise DeltaBMIError(
            f"{path} nests or repeats itself past {MAX_VALUES:,} values. Write it out plainly."
        ) from None
    except yaml.YAMLError as error:
        raise DeltaBMIError(
            f"{path} is not valid YAML: {' '.join(str(error).split())} Save it as UTF-8, indented with spaces."
        ) from None
    return parse(Description, _with_lists(content), f"{path}: ")


def _count(node: Any, room: list[int]) -> None:
    """Aliases can make a small file stand for billions of values."""
    room[0] -= 1
    if room[0] < 0:
        raise RecursionError
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _count(child, room)


def _with_lists(node: Any, key: str = "", parent: str = "") -> Any:
    """Drop keys left empty, and let a single value stand for a list of one."""
    if isinstance(node, dict):
        return {name: _with_lists(value, name, key) for name, value in node.items() if value != ""}
    wants_list = (key in LISTS or parent in MAPS_OF_LISTS) and parent not in ("columns", "units")
    if key in ("scale", "scaling") and isinstance(node, str) and parent != "columns":
        return [node] if wants_list else node.lower()
    return [node] if wants_list and isinstance(node, str) else node
