"""The features that a tabular model reads, and all that is needed to read them again from another table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort, find_column
from deltabmi.cohort.derived import block_of
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.markers import conversion
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError
from deltabmi.models.tabular.preparation import MIN_BATCH, UNDETECTED

VISITS = "visits"  # stands for a block, where predictors are visit columns
SEXES = {"female": 0.0, "male": 1.0}
MISSING_CODES = (-9, -99, -999, -9999)


@dataclass(frozen=True)
class Part:
    """The features that come from one block."""

    block: str
    features: tuple[str, ...]
    scale: str
    units: dict[str, str]
    file_names: dict[str, str]  # where cohort.yaml renamed a column
    missing: dict[str, tuple[str, ...]]
    below_detection: tuple[str, ...]
    batch: str | None
    batches: tuple[str, ...]

    @classmethod
    def of(cls, name: str, block: Block) -> "Part":
        spec, features = block.spec, tuple(block.features)
        sizes = pd.Series() if block.batch is None else block.batch.value_counts().sort_index()
        missing = spec.missing if isinstance(spec.missing, dict) else {}
        return cls(
            name,
            features,
            spec.scale,
            units={f: spec.units[f] for f in features if f in spec.units},
            file_names={f: spec.columns[f] for f in features if spec.columns.get(f, f) != f},
            missing={f: tuple(missing[f]) for f in features if missing.get(f)},
            below_detection=spec.below_detection,
            batch=spec.batch,
            batches=tuple(sizes.index[sizes >= MIN_BATCH]),
        )


@dataclass(frozen=True)
class Panel:
    parts: tuple[Part, ...]

    @cached_property
    def labels(self) -> list[str]:
        """A feature's own name, with its block's before it if that is needed to tell it apart."""
        uses = Counter(name for part in self.parts for name in part.features)
        return [
            name if uses[name] == 1 and name != "predicted" else f"{part.block}.{name}"
            for part in self.parts
            for name in part.features
        ]

    @property
    def keys(self) -> list[str]:
        return [f"{part.block}.{name}" for part in self.parts for name in part.features]

    @cached_property
    def part_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.parts)), [len(part.features) for part in self.parts])

    @property
    def blocks(self) -> list[str]:
        return [part.block for part in self.parts if part.block != VISITS]

    @property
    def batched(self) -> list[int]:
        return [number for number, part in enumerate(self.parts) if part.batch]

    @property
    def treatment(self) -> tuple[tuple[bool, ...], tuple[int, ...]]:
        """The Standardiser's arguments."""
        parts, batched = self.part_of.tolist(), self.batched
        raw = tuple(self.parts[part].scale != "log" for part in parts)
        return raw, tuple(batched.index(part) if part in batched else -1 for part in parts)


def block_for(cohort: Cohort, name: str, columns: Sequence[str] = ()) -> Block:
    if name != VISITS:
        return block_of(cohort, name)
    visits = cohort.visits.set_index("visit_id")
    features = visits[[find_column(visits, column, "a predictor") for column in columns]]
    if "sex" in features:
        features = features.assign(sex=features["sex"].map(SEXES))
    return Block(features, spec=BlockSpec(scale="log", units=dict(cohort.units)))


def spellings(wanted: Sequence[str], available: Sequence[str]) -> dict[str, str]:
    """The table's name for each wanted one that it has: the same, or else the only one that differs just in form."""
    exact, alike = set(available), Counter(map(column_key, available))
    ambiguous = Counter(map(column_key, wanted))  # LDL-C and LDL_C+ are different analytes
    loose = {column_key(name): name for name in available if alike[column_key(name)] == 1}
    found = {name: name if name in exact else loose.get(column_key(name)) for name in wanted}
    return {name: own for name, own in found.items() if own == name or (own and ambiguous[column_key(name)] == 1)}


def values_of(part: Part, block: Block) -> pd.DataFrame:
    """The part's features as numbers in the model's units, with UNDETECTED below the detection limit."""
    names = spellings(part.features, list(block.features))
    if absent := [name for name in part.features if name not in names]:
        raise lacking(absent, len(part.features), f"The block '{part.block}'", "panel=COHORT_FOLDER")
    table = block.features[list(names.values())]
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if part.block == VISITS:
            raise DeltaBMIError(f"The covariate '{name}' holds text or categories. Give a 0/1 column for each level.")
        raise DeltaBMIError(
            f"'{name}' of the block '{part.block}' holds text, and a predictor needs numbers. `deltabmi check` shows "
            "such a cell; list it under `below_detection:` or `missing:` in cohort.yaml."
        )
    values = table.to_numpy(float, copy=True)
    coded = np.isin(values, MISSING_CODES)
    for column in np.flatnonzero(coded.any(axis=0) & ~((values < 0) & ~coded).any(axis=0)).tolist():
        raise DeltaBMIError(
            f"'{table.columns[column]}' of the block '{part.block}' holds {values[coded[:, column], column][0]:g} "
            "among values that are not negative. List that code under `missing:` or `below_detection:` in cohort.yaml."
        )
    for column, (ours, theirs) in enumerate(names.items()):
        if ours in part.units and (unit := block.spec.units.get(theirs)) and block.spec.scaling == "stored":
            if (factor := conversion(ours, unit, part.units[ours])) is None:
                raise DeltaBMIError(
                    f"'{theirs}' is in {unit}, and the model read it in {part.units[ours]}. Convert it."
                )
            values[:, column] *= factor
    if block.undetected is not None:
        values[block.undetected[table.columns].to_numpy()] = UNDETECTED
    numbers = pd.DataFrame(values, table.index)
    if block.folds is not None:
        # Out-of-fold scores carry the mean target of the other folds, and so, reversed, that of their own.
        numbers = numbers - numbers.groupby(block.folds).transform("mean") + numbers.mean()
    return numbers


def lacking(absent: Sequence[str], of: int, where: str, option: str) -> DeltaBMIError:
    listed = ", ".join(absent[:5]) + (", …" if len(absent) > 5 else "")
    refit = (
        f" Or refit on the {of - len(absent):,} that it has: repeat the train command with {option} and a new out=DIR."
    )
    return DeltaBMIError(
        f"{where} lacks {len(absent):,} of the model's {of:,} features: {listed}. Features match by name, so check "
        f"their spelling.{refit if len(absent) < of else ''}"
    )
