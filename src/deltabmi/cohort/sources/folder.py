"""data=folder: a user's own tables, described by cohort.yaml where their names differ from ours."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd

from deltabmi.cohort.blocks import KEY_COLUMNS, carve_block, read_block
from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import (
    BlockSpec,
    Description,
    ExternalSpec,
    Spelling,
    TableSpec,
    VitalsSpec,
    read_description,
)
from deltabmi.cohort.exports import exported_visits, from_exports, named_files
from deltabmi.cohort.genotypes import SUFFIXES, filesets
from deltabmi.cohort.history import DIAGNOSES_COLUMNS, PEOPLE_COLUMNS, read_diagnoses, read_people
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import read_table, table_stem
from deltabmi.cohort.visits import STANDARD_COLUMNS, TEXT_COLUMNS, arrange_visits, read_visits
from deltabmi.cohort.vitals import with_vitals
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.formats.common import Declared
from deltabmi.errors import DeltaBMIError
from deltabmi.options import Seed


@dataclass(frozen=True)
class Folder:
    root: str
    config: str | None
    split_seed: Seed

    def load(self, cache: Cache) -> Cohort:
        root = Path(self.root).expanduser().absolute()
        if not root.is_dir():
            raise DeltaBMIError(f"{root} is not a folder. Set data.root to the folder that holds visits.csv.")
        if self.config and not Path(self.config).expanduser().is_file():
            raise DeltaBMIError(f"{self.config} does not exist. Set data.config to a cohort.yaml file.")
        own = (path for path in sorted(root.iterdir()) if path.name.lower() in ("cohort.yaml", "cohort.yml"))
        config = Path(self.config).expanduser() if self.config else next(own, None)
        return _Reader(root, read_description(config) if config else Description()).cohort(self.split_seed, cache)


class _Reader:
    def __init__(self, root: Path, description: Description) -> None:
        self.root, self.description, self.problems = root, description, Problems()

    def cohort(self, split_seed: int, cache: Cache) -> Cohort:
        described = self.description
        visits, tables = self._visits(cache)
        columns, people = tables[0], self._people(tables, visits["person_id"])
        visits = arrange_visits(visits.drop(columns=list(PEOPLE_COLUMNS[1:]), errors="ignore"), people, split_seed)

        diagnoses = None
        wide = [pattern for spec in described.diagnoses.wide.values() for pattern in (spec.code, spec.date)]
        if coded := self._open("diagnoses", described.diagnoses, DIAGNOSES_COLUMNS, (*DIAGNOSES_COLUMNS, *wide)):
            diagnoses = read_diagnoses(coded, described.diagnoses, visits["person_id"], self.problems)
        return Cohort(
            name=described.name,
            root=self.root,
            visits=visits,
            people=people,
            diagnoses=diagnoses,
            blocks=self._blocks(visits, tables[-1] if from_exports(columns) else columns),
            genotypes=self._genotypes(),
            gene_table=next(
                (path for path in sorted(self.root.glob("genes.*")) if table_stem(path) or path.suffix == ".loc"), None
            ),
            outcomes=described.outcomes,
            problems=self.problems.frame(),
            simulated=described.simulated,
            note=described.note,
            units={name: unit for table in reversed(tables) for name, unit in table.units.items()},
            declared=Declared(described.ecg.fs, described.ecg.unit, described.ecg.leads),
            external=self._external(),
        )

    def _visits(self, cache: Cache) -> tuple[pd.DataFrame, list[Columns]]:
        """With the tables that they were read from: their own, then any vitals."""
        described, text = self.description, (*TEXT_COLUMNS, *PEOPLE_COLUMNS)
        columns, template = self._open("visits", described.visits, STANDARD_COLUMNS, text), described.ecg.files or ""
        if columns is None:
            columns = exported_visits(self.root, described, cache, self.problems)
        elif "{" in template:
            columns.cells["ecg"] = named_files(self.root, template, columns)
        elif template:
            raise DeltaBMIError(
                f"With `ecg: files`, each ECG is a visit, so {columns.path.name} cannot hold the visits too. Rename it "
                "vitals, to join it by ID and date; or name each visit's file, as in `files: ecgs/{person_id}.xml`."
            )
        visits = read_visits(columns, described.visits, self.problems)
        spec = described.vitals or (VitalsSpec() if from_exports(columns) or "bmi" not in visits else None)
        if not spec or not (vitals := self._open("vitals", spec, STANDARD_COLUMNS, text)):
            if described.vitals:
                raise DeltaBMIError(
                    f"{self.root} has no vitals.csv. Name yours, as in `vitals: {{file: clinic.xlsx}}`."
                )
            return visits, [columns]
        return with_vitals(visits, vitals, spec, self.problems, replacing=from_exports(columns)), [columns, vitals]

    def _external(self) -> ExternalSpec | None:
        if not (named := self.description.external):
            return None
        root, config = (name and str(self.root / Path(name).expanduser()) for name in (named.root, named.config))
        return ExternalSpec(str(root), config)

    def _people(self, tables: list[Columns], known: pd.Series) -> pd.DataFrame:
        """From the people table, and from the visits and vitals for any column that only they have."""
        people, *others = [read_people(table, known, Problems()) for table in tables]
        if own := self._open("people", self.description.people, PEOPLE_COLUMNS, PEOPLE_COLUMNS):
            others.append(read_people(own, known, self.problems))
        for listed in others:
            people = people.drop(columns=listed.columns, errors="ignore").join(listed)
        if self.description.follow_up_ends:
            end = pd.Timestamp(self.description.follow_up_ends)
            people["observed_until"] = (
                people.get("observed_until", pd.Series(end, people.index)).fillna(end).clip(upper=end)
            )
        return people

    def _blocks(self, visits: pd.DataFrame, of_visits: Columns) -> dict[str, Block]:
        folder = self.root / "blocks"
        found = {stem: BlockSpec() for path in sorted(folder.glob("*")) if (stem := table_stem(path))}
        blocks = {}
        for name, spec in (found | self.description.blocks).items():
            columns = self._open(name, spec, KEY_COLUMNS, KEY_COLUMNS, folder, keys=("person_id", "visit_id"))
            blocks[name] = (
                read_block(name, columns, visits, self.problems)
                if columns
                else carve_block(name, spec, visits, of_visits)
            )
        return blocks

    def _genotypes(self) -> tuple[Path, ...]:
        if not self.description.genotypes and not any((self.root / f"genotypes{end}").exists() for end in SUFFIXES):
            return ()
        return filesets(self.root, self.description.genotypes or "genotypes")

    def _open(
        self,
        name: str,
        spec: TableSpec,
        standard: Collection[str],
        text: Collection[str],
        folder: Path | None = None,
        keys: tuple[str, ...] = ("person_id",),
    ) -> Columns | None:
        folder = folder or self.root
        found = [path for path in sorted(folder.glob("*")) if (table_stem(path) or "").lower() == name.lower()]
        if len(found) > 1 and not spec.file:
            raise DeltaBMIError(
                f"{folder} has both {found[0].name} and {found[1].name}. Name one with `file:` in cohort.yaml."
            )
        if not found and not spec.file:
            return None
        path = self.root / Path(spec.file.replace("\\", "/")).expanduser() if spec.file else found[0]
        inherited = {f.name: getattr(spec, f.name) or getattr(self.description, f.name) for f in fields(Spelling)}
        spec = replace(spec, **inherited)
        raw = read_table(
            path, spec, [spec.columns.get(key, key) for key in keys], [spec.columns.get(c, c) for c in text]
        )
        return Columns(raw, spec, {*standard, *(name for name in text if name in (*TEXT_COLUMNS, *PEOPLE_COLUMNS))})
