"""Turns a table's cells into identifiers, numbers, dates and sexes, or says which cell is wrong."""

import operator
import re
from collections.abc import Collection, Mapping
from typing import NoReturn

import numpy as np
import pandas as pd

from deltabmi.cohort.dates import DateError, parse_dates
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.tables import RawTable, column_key
from deltabmi.errors import DeltaBMIError, suggest

YEARS = {"years": 1.0, "months": 1 / 12, "weeks": 7 / 365.25, "days": 1 / 365.25}
CENTIMETRES = {"cm": 1.0, "m": 100.0, "in": 2.54}
KILOGRAMS = {"kg": 1.0, "lb": 0.45359237}
SEX_WORDS = {"male": ("m", "male", "man"), "female": ("f", "female", "woman"), None: ("u", "unknown")}
YES_NO = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
NOT_A_NUMBER = (
    "is not a clear number. Correct it, list it under `missing:` in cohort.yaml, or declare the decimal mark there, "
    'as in `decimal: ","`.'
)
NOT_A_SEX = (
    "is not a known code for sex. Declare the codes under `visits:` in cohort.yaml, as in "
    "`sex: {male: 1, female: 2}`, or list it under `missing:`."
)
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
DAY_ZERO = pd.Timestamp("1960-01-01")  # as in SAS and Stata; only differences between dates are used


class Columns:
    """A raw table under our column names, with its missing codes emptied and its `where` applied."""

    def __init__(self, raw: RawTable, spec: TableSpec, standard: Collection[str]) -> None:
        self.path, self.spec, self.decimal = raw.path, spec, raw.decimal
        self.cells = raw.cells.copy()
        self.in_file = {name: name for name in raw.cells}
        self._rename(standard)
        self._empty_missing_codes()
        for name, values in spec.where.items():
            self.cells = self.cells[one_of(self.cells[self.find(name, "where")], values)].copy()
        for name, values in spec.exclude.items():
            self.cells = self.cells[~self.meets(self.find(name, "exclude"), values)].copy()
        self.unselected = raw.cells.index.difference(self.cells.index)
        self.why_unselected = "left out: not selected by `where`" + " or `exclude`" * bool(spec.exclude)
        self.units = {self.find(name, "units"): unit for name, unit in spec.units.items()}

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def find(self, name: str, setting: str) -> str:
        """Our name for a column that cohort.yaml calls by ours or by the file's."""
        for spelled in (str, column_key):
            for ours, theirs in self.in_file.items():
                if spelled(name) in (spelled(ours), spelled(theirs)):
                    return ours
        raise DeltaBMIError(
            f"{self.path} has no column '{name}', which `{setting}` in cohort.yaml names. {suggest(name, self.cells)}"
        )

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                raise DeltaBMIError(
                    f"{self.path} has no column '{name}'. Its columns are: {', '.join(self.cells.columns[:20])}. "
                    f"Name yours in cohort.yaml, as in `columns: {{{name}: MY_COLUMN}}`."
                )

    def fail(self, name: str, wrong: pd.Series, remedy: str) -> NoReturn:
        row = wrong.idxmax()
        more = f" (and {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
        cell = str(self.cells.at[row, name])[:60]
        raise DeltaBMIError(f"{self.path}, column '{self.in_file[name]}', row {row}: '{cell}'{more} {remedy}")

    def text(self, name: str) -> pd.Series:
        return self.cells[name].astype(str).where(self.cells[name].notna())

    def identifiers(self, name: str) -> pd.Series:
        """Text as written, so 007 stays 007; only the ".0" that a float export adds is removed."""
        text = self.text(name).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        rounded = text.str.fullmatch(r"\d[.,]\d+[eE]\+\d+", na=False)
        if rounded.any():
            self.fail(name, rounded, "is an identifier that a spreadsheet has rounded. Export the column as text.")
        return without_zeros(text) if self.spec.ignore_leading_zeros and name.endswith("_id") else text

    def numbers(self, name: str, remedy: str = NOT_A_NUMBER) -> pd.Series:
        numbers = self._as_numbers(name)
        wrong = numbers.isna() & self.cells[name].notna()
        if wrong.any():
            self.fail(name, wrong, remedy)
        return numbers

    def numbers_or_text(self, name: str) -> pd.Series:
        if pd.api.types.is_datetime64_any_dtype(self.cells[name]):
            return self.cells[name]
        numbers = self._as_numbers(name)
        return numbers if numbers.count() == self.cells[name].count() else self.text(name)

    def take_codes(self, name: str, codes: Collection[str]) -> pd.Series:
        """Empty the cells that hold one of the codes, and say which they were. "<*" is any cell that starts with <."""
        cells = self.cells[name]
        found = one_of(cells, codes)
        if cells.dtype == object and (starts := tuple(code[:-1].lower() for code in codes if code.endswith("*"))):
            found |= self.text(name).str.lower().str.startswith(starts, na=False)
        if found.any():
            self.cells[name] = cells.mask(found)
        return found

    def flags(self, name: str) -> pd.Series:
        flags = self.text(name).str.lower().map(YES_NO).fillna(self._as_numbers(name))
        wrong = self.cells[name].notna() & ~flags.isin([0, 1])
        if wrong.any():
            self.fail(name, wrong, "is not 0 or 1. Use 1 for an event and 0 for none, or list it under `missing:`.")
        return flags

    def has_unit(self, name: str) -> bool:
        return name in self.units

    def measured_in(self, name: str, units: Mapping[str, float]) -> pd.Series:
        """Numbers in the first of `units`, from the unit that cohort.yaml declares."""
        unit = self.units.get(name, next(iter(units))).lower()
        if unit not in units:
            raise DeltaBMIError(f"cohort.yaml gives '{name}' of {self.path} the unit '{unit}'. {suggest(unit, units)}")
        return self.numbers(name) * units[unit]

    def dates(self, name: str) -> pd.Series:
        if self.has_unit(name):
            days = self.measured_in(name, YEARS) * 365.25
            if (days.abs() > 100_000).any():
                self.fail(name, days.abs() > 100_000, "is too far off for a date. Check its unit in cohort.yaml.")
            return (DAY_ZERO + pd.to_timedelta(days, unit="D")).dt.round("s")
        try:
            return parse_dates(self.text(name), self.spec.date_format)
        except DateError as error:
            self.fail(name, error.wrong, str(error))

    def sexes(self, name: str, declared: Mapping[str, Collection[str]] | Mapping, remedy: str = NOT_A_SEX) -> pd.Series:
        sexes = pd.Series(None, index=self.cells.index, dtype=object)
        known = self.cells[name].isna()
        for sex, codes in [*SEX_WORDS.items(), *declared.items()]:
            matches = one_of(self.cells[name], codes)
            sexes[matches] = sex
            known |= matches
        if not known.all():
            self.fail(name, ~known, remedy)
        return sexes

    def meets(self, name: str, conditions: Collection[str]) -> pd.Series:
        """Whether each cell is one of the values, or meets a comparison such as "<20"."""
        met = one_of(self.cells[name], conditions)
        for condition in conditions:
            if (parts := re.fullmatch(r"([<>]=?)\s*(-?\d+\.?\d*)", condition.strip())) and not one_of(
                self.cells[name], [condition]
            ).any():
                met |= COMPARISONS[parts[1]](self.numbers(name), float(parts[2]))
        return met

    def _rename(self, standard: Collection[str]) -> None:
        mapped = {ours: self.find(theirs, "columns") for ours, theirs in self.spec.columns.items()}
        sources: dict[str, str] = {}
        for theirs in [*(name for name in self.cells if name not in mapped.values()), *mapped]:
            key = column_key(theirs)
            ours = key if key in standard or re.search(r"._(time|event|prevalent)$", key) else theirs
            if ours in sources and theirs not in mapped:
                raise DeltaBMIError(f"{self.path} has both '{sources[ours]}' and '{theirs}'. Rename or remove one.")
            sources[ours] = mapped.get(theirs, theirs)
        self.cells = self.cells[list(sources.values())].set_axis(list(sources), axis=1)
        self.in_file = sources

    def _empty_missing_codes(self) -> None:
        missing = self.spec.missing
        if isinstance(missing, dict):
            codes_of = {self.find(name, "missing"): codes for name, codes in missing.items()}
        else:  # a cohort-wide code such as 999 may be somebody's identifier
            codes_of = {name: missing for name in self.cells if missing and not name.endswith("_id")}
        self.missing_codes = codes_of
        for name, codes in codes_of.items():
            self.cells[name] = self.cells[name].mask(one_of(self.cells[name], codes))

    def _as_numbers(self, name: str) -> pd.Series:
        cells = self.cells[name]
        if cells.dtype == object:
            decimal, group = (",", r"\.") if self.decimal == "," else (r"\.", ",")
            whole = self.text(name)
            # With a decimal point, what already reads as a number needs no tidying.
            odd = whole.notna() & (pd.to_numeric(whole, errors="coerce").isna() if self.decimal != "," else True)
            text = whole[odd].str.replace("−", "-").str.replace(r"(?<=\d)[\s'’](?=\d{3})", "", regex=True)
            if self.decimal:
                grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({decimal}\d+)?", na=False)
                text = text.mask(grouped, text.str.replace(group, "", regex=True))
            cells = whole.copy()
            cells[odd] = (text.str.replace(",", ".") if self.decimal == "," else text).to_numpy()
        numbers = pd.to_numeric(cells, errors="coerce").astype(float)
        return numbers.where(np.isfinite(numbers))


def without_zeros(identifiers: pd.Series) -> pd.Series:
    return identifiers.str.replace(r"^0+(?=.)", "", regex=True)


def yes_or_no(values: pd.Series) -> pd.Series:
    """1, 0 or NaN, from a loaded column of numbers or words."""
    text = values.astype(str).str.lower().str.removesuffix(".0")
    flags = text.map(YES_NO | {"1": 1.0, "0": 0.0})
    if (wrong := values.notna() & flags.isna()).any():
        raise DeltaBMIError(
            f"Column '{values.name}' holds '{text[wrong].iloc[0]}', and should say yes or no, or 1 or 0. Correct it, "
            "or list it under `missing:` in cohort.yaml."
        )
    return flags


def one_of(cells: pd.Series, codes: Collection[str]) -> pd.Series:
    """Whether each cell is one of the codes, as a number (1 is 1.0) or as text of any case."""
    numbers = pd.to_numeric(pd.Series(list(codes), dtype=object), errors="coerce").dropna()
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        return cells.isin(numbers)
    distinct = pd.Series(cells.dropna().unique())
    text = distinct.astype(str).str.lower()
    as_numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    return cells.isin(distinct[text.isin([code.lower() for code in codes]) | as_numbers.isin(numbers)])
