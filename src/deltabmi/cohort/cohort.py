"""The Cohort: where every source ends, and all that models and analyses know of the data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pandas as pd

from deltabmi.cohort.description import BlockSpec, ExternalSpec, OutcomeSpec
from deltabmi.cohort.names import WAIST_TO_HEIGHT
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import column_key
from deltabmi.cohort.visits import STANDARD_COLUMNS
from deltabmi.ecg.formats.common import Declared
from deltabmi.errors import DeltaBMIError, NoSuchColumn, Unavailable, suggest
from deltabmi.files import digest, stamps

if TYPE_CHECKING:
    from deltabmi.ecg.cache import Cache

MAX_NUMBERED_LEVELS = 10  # as in 0, 1, 2, "3 or more"


@dataclass(frozen=True)
class Block:
    """Features by visit_id. The other tables and columns share that index."""

    features: pd.DataFrame
    gap_days: pd.Series | None = None  # block date minus visit date, where they were joined by date
    spec: BlockSpec = field(default_factory=BlockSpec)  # its columns, units and missing codes go by feature
    batch: pd.Series | None = None
    undetected: pd.DataFrame | None = None  # below the detection limit; `features` has half the lowest value there
    folds: pd.Series | None = None  # of another run's out-of-fold scores: which of its models gave each
    until: "Callable[[float], Block] | None" = None  # if dated: each visit's last sample up to so many days after it

    @property
    def holds_taxa(self) -> bool:
        return self.spec.scale in ("counts", "proportions")

    def only(self, names: Sequence[str]) -> "Block":
        undetected = None if self.undetected is None else self.undetected[names]
        return replace(self, features=self.features[names], undetected=undetected)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Validated tables. Treat them as read-only.

    `visits` is in order of person and time, and always has visit_id, person_id, unit (the person, or their
    group of relatives), fold and split. `people` is indexed by person_id.
    """

    name: str
    root: Path  # the `ecg` column is relative to it
    visits: pd.DataFrame
    people: pd.DataFrame = field(default_factory=pd.DataFrame)
    diagnoses: pd.DataFrame | None = None
    blocks: Mapping[str, Block] = field(default_factory=dict)
    genotypes: tuple[Path, ...] = ()  # the stems of PLINK filesets
    gene_table: Path | None = None
    outcomes: Mapping[str, OutcomeSpec] = field(default_factory=dict)
    problems: pd.DataFrame = field(default_factory=lambda: Problems().frame())
    simulated: bool = False
    note: str = ""
    units: Mapping[str, str] = field(default_factory=dict)  # of visit columns, as cohort.yaml declares them
    external: ExternalSpec | None = None  # a second cohort, for validation
    declared: Declared = Declared()  # for ECG files that do not state their rate, unit or leads
    official_splits: bool = False  # the same in every copy of a public cohort

    def with_blocks(self, blocks: Mapping[str, Block]) -> "Cohort":
        return replace(self, blocks={**self.blocks, **blocks}) if blocks else self

    def values(self, name: str, purpose: str) -> pd.Series:
        """A visit column, or BLOCK.FEATURE for each row of the visits, under its own spelling."""
        block, _, feature = name.partition(".")
        if name in self.visits or block not in self.blocks:
            return self.visits[find_column(self.visits, name, purpose)]
        features = self.blocks[block].features
        return self.visits["visit_id"].map(features[find_column(features, feature, purpose)]).rename(name)

    def block(self, name: str) -> Block:
        for own, block in self.blocks.items():
            if own == name or (name not in self.blocks and column_key(own) == column_key(name)):
                return block
        others = suggest(name, self.blocks) if self.blocks else "Add blocks/NAME.csv, or `blocks:` to cohort.yaml."
        raise Unavailable(f"The cohort has no block '{name}'. {others}")

    def ecg_paths(self, visits: pd.DataFrame) -> list[str]:
        return [str(self.root / name) for name in visits["ecg"]]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any value in the tables, and not with the order of their rows or their place."""
        tables = [self.visits, self.people, self.diagnoses, *(block.features for block in self.blocks.values())]
        tables += [block.batch.to_frame() for block in self.blocks.values() if block.batch is not None]
        return digest([[fingerprint(table) for table in tables if table is not None], self.outcomes, self.note])

    @property
    def declarations(self) -> list[object]:
        """What gives the tables' numbers their meaning, and so can change a result while they stay the same."""
        blocks = {name: [b.spec.scale, b.spec.scaling, b.spec.units] for name, b in self.blocks.items()}
        return [self.units, blocks, [stamps(f"{stem}.") for stem in self.genotypes], stamps(self.gene_table)]


class Source(Protocol):
    def load(self, cache: "Cache") -> Cohort: ...


def fingerprint(table: pd.DataFrame) -> str:
    names = sorted(table.columns)
    return digest([names, int(pd.util.hash_pandas_object(table[names]).to_numpy().sum()) if names else 0])


def find_column(table: pd.DataFrame, name: str, purpose: str) -> str:
    """The table's own spelling of a column that the user named in any letter case."""
    if name in table:
        return name
    for column in table:
        if column_key(column) == column_key(name):
            return str(column)
    # A cohort may simply lack a standard column; any other name is the user's own, and so a mistake.
    raise (Unavailable if name in (*STANDARD_COLUMNS, WAIST_TO_HEIGHT) else NoSuchColumn)(
        f"There is no column '{name}' for {purpose}. {suggest(name, table.columns)} "
        "A column of another name can be mapped under `columns:` in cohort.yaml."
    )


def stray_text(values: pd.Series) -> pd.Series:
    """The cells that keep a column of measurements from being numeric; none if it looks like categories."""
    if values.dtype != object:
        return values[:0]
    values = values.dropna()
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    is_number = numbers.abs() < float("inf")
    measured = numbers[is_number].nunique() > MAX_NUMBERED_LEVELS or (numbers[is_number] % 1).any()
    return values[~is_number & measured]


def numeric_column(table: pd.DataFrame, name: str, purpose: str) -> str:
    column = find_column(table, name, purpose)
    if not pd.api.types.is_numeric_dtype(table[column]):
        raise DeltaBMIError(
            f"Column '{column}' holds text, and {purpose} needs numbers. `deltabmi check` shows the first cell "
            "that is no number; list such cells under `missing:` in cohort.yaml."
        )
    return column
