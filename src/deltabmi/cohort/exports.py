"""Visits from the ECG files themselves, and ECG files from a pattern of their names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import Description, VisitsSpec
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import RawTable
from deltabmi.cohort.visits import STANDARD_COLUMNS
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.facts import PLAUSIBLE, PLAUSIBLE_BODY
from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.preprocessing import Headers
from deltabmi.ecg.reading import ecg_files, recordings_in
from deltabmi.errors import DeltaBMIError

PLACEHOLDER = re.compile(
    r"|[\W_]+|x+|0+|9{4,}|123456789|n/?a|no[ _]?(pid|id)|none|null|unk(nown)?|anon(ym(ous|i[sz]ed))?|test|demo"
    r"|de-?identified|removed|redacted",
    re.I,
)
MOST_NAMELESS = 0.2
ORIGIN = Path("The ECG files")


def exported_visits(root: Path, described: Description, cache: Cache, problems: Problems) -> Columns:
    """A row for each recording below `ecg.files`, with what its file says. Rows are known by the file's name."""
    spec = described.ecg
    folder = root / Path((spec.files or ".").replace("\\", "/")).expanduser()
    paths = [str(name) for file in ecg_files(folder) for name in recordings_in(file)]
    if not paths:
        raise DeltaBMIError(
            f"{root} has no visits.csv, and {folder} has no ECG file. Name your table in cohort.yaml, as in "
            "`visits: {file: exams.xlsx}`, or your ECGs, as in `ecg: {files: FOLDER}`."
        )
    found = cache.signals(paths, Headers(), Declared(spec.fs, spec.unit, spec.leads))
    names = pd.Index([path.removeprefix(f"{root}/") for path in paths])
    for at, (reason, detail) in found.problems.items():
        problems.add("ECG files", pd.DataFrame(index=names[[at]]), f"left out: {reason}", detail)
    read = found.rows >= 0
    cells = pd.DataFrame(found.open()[found.rows[read]] if read.any() else None, names[read], Headers().row.names)
    cells = _identified(cells.assign(ecg=cells.index), spec.one_per_person, problems)

    cells = cells.mask(cells == "").dropna(axis=1, how="all")
    for name, (low, high) in (PLAUSIBLE_BODY | PLAUSIBLE).items():
        if name in cells:  # a technician's slips are no sign of a wrong unit, since each file states its own
            wrong = cells[name].notna() & ~cells[name].between(low, high)
            problems.add("ECG files", cells[wrong], f"{name} emptied: outside {low} to {high}")
            cells[name] = cells[name].mask(wrong)
    own = VisitsSpec(
        units={name: unit for name, unit in (("height", "cm"), ("weight", "kg")) if name in cells},
        ignore_leading_zeros=described.ignore_leading_zeros,
    )
    own = replace(own, where=described.visits.where, exclude=described.visits.exclude)
    return Columns(RawTable(ORIGIN, cells, "."), own, STANDARD_COLUMNS)


def from_exports(columns: Columns) -> bool:
    return columns.path == ORIGIN


def named_files(root: Path, template: str, columns: Columns) -> pd.Series:
    """Each row's file, where it exists. {NAME} in the template is that row's cell."""
    parts: Sequence[str] = re.split(r"\{(.*?)\}", template.replace("\\", "/"))
    names = pd.Series(parts[0], columns.cells.index)
    for column, literal in zip(parts[1::2], parts[2::2], strict=True):
        names += columns.identifiers(columns.find(column, "ecg: files")) + literal
    there = names.map(
        lambda name: any(Path(f"{root / name.partition('#')[0]}{end}").is_file() for end in ("", ".hea")), "ignore"
    )
    if not there.eq(True).any():
        raise DeltaBMIError(
            f"No file has a name that `ecg: files` in cohort.yaml gives, such as {root / str(names.iloc[0])}."
        )
    return names.where(there.eq(True))


def _identified(cells: pd.DataFrame, one_per_person: bool, problems: Problems) -> pd.DataFrame:
    """Without an ID, one person's ECGs could fall into both the training and the test split."""
    nameless = cells["person_id"].map(lambda text: bool(PLACEHOLDER.fullmatch(text))).astype(bool)
    if one_per_person:
        return cells.assign(person_id=cells["person_id"].mask(nameless, cells["ecg"]))
    if nameless.mean() > MOST_NAMELESS:
        raise DeltaBMIError(
            f"{nameless.sum():,} of {len(cells):,} ECG files have no patient ID, or only a placeholder, such as "
            f"{nameless.idxmax()}. List who is who in visits.csv, with the columns person_id and ecg. If nobody has "
            "two ECGs, declare `ecg: {one_per_person: true}` in cohort.yaml instead."
        )
    return problems.drop("ECG files", cells, nameless, "left out: no patient ID, or only a placeholder")
