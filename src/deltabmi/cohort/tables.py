"""Opens a table as people save it: any common format and separator, with titles and empty rows."""

import csv
import gzip
import io
import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd

from deltabmi.cohort.description import TableSpec
from deltabmi.errors import DeltaBMIError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet", ".xpt")
SEPARATORS = ",;\t|"
MAX_BYTES, MAX_SHEET_BYTES, MAX_RATIO, GZIP_SAMPLE = 32 * 2**30, 2 * 2**30, 500, 2**18
HEADER_WITHIN_LINES = 50
SAMPLE_LINES = 2000
EMPTY_CELLS = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "#N/A", ".", "-")
# A mark before exactly three digits could also group thousands, so it proves nothing.
DECIMAL_COMMA = re.compile(r"[+-]?(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d{1,3}(\.\d{3})+,\d+)")
DECIMAL_POINT = re.compile(r"[+-]?(\d+\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d{1,3}(,\d{3})+\.\d+)")


@dataclass(frozen=True)
class RawTable:
    path: Path
    cells: pd.DataFrame  # indexed by row number in the file
    decimal: str | None


def column_key(name: object) -> str:
    """A column's name without case or punctuation, so that "Person ID" is person_id."""
    return re.sub(r"\W+", "_", str(name).strip().lower()).strip("_")


def table_stem(path: Path) -> str | None:
    """The name of a table file without its endings, or None if it is no table."""
    bare = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return bare.stem if bare.suffix.lower() in SUFFIXES and not bare.name.startswith((".", "~$")) else None


def read_table(path: Path, spec: TableSpec, keys: Collection[str], text: Collection[str]) -> RawTable:
    """The header is the first row that names one of `keys`. Columns named in `text` are never parsed."""
    kind = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    encoding = spec.encoding or "utf-8-sig"
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            _require_bounded(path, kind)
            if kind in ("parquet", "xpt"):
                cells = _read_typed(file, kind, encoding)
                _require_key(path, [list(cells.columns)], keys)
                return RawTable(path, _tidy(path, cells.set_axis(cells.index + 1), list(cells.columns)), spec.decimal)
            if kind in ("xlsx", "xls"):
                return _read_text(path, _sheet_as_csv(path, file, spec.sheet), spec, keys, text)
            return _read_text(path, io.TextIOWrapper(file, encoding, newline=""), spec, keys, text)
    except FileNotFoundError:
        raise DeltaBMIError(f"{path} does not exist. Check `file:` in cohort.yaml, and data.root.") from None
    except UnicodeError:
        raise DeltaBMIError(
            f"{path} is not {spec.encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or declare its encoding "
            "in cohort.yaml, as in `encoding: cp1252` or `encoding: utf-16`."
        ) from None
    except pd.errors.ParserWarning:
        raise DeltaBMIError(
            f"{path} has rows with more cells than its header. Quote the cells that hold the separator."
        ) from None
    except (ValueError, OSError, EOFError, LookupError, csv.Error, zlib.error, zipfile.BadZipFile) as error:
        raise DeltaBMIError(f"{path} cannot be read: {str(error).strip()}. Mend it, or export it again.") from None


def frame_table(frame: pd.DataFrame) -> RawTable:
    """A table that is already in memory. Its rows are numbered from 1."""
    name = Path("The table")
    return RawTable(name, _tidy(name, frame.set_axis(range(1, len(frame) + 1)), list(frame.columns)), None)


def _require_bounded(path: Path, kind: str) -> None:
    size: float = path.stat().st_size
    if path.suffix.lower() == ".gz":  # its length is unknown until the end, so the start must tell
        with path.open("rb") as file:
            start = file.read(GZIP_SAMPLE)
        size *= len(zlib.decompressobj(wbits=31).decompress(start, MAX_RATIO * GZIP_SAMPLE)) / max(1, len(start))
        size = size if size < MAX_RATIO * max(path.stat().st_size, GZIP_SAMPLE) else math.inf
    elif kind == "xlsx" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
    if size > (limit := MAX_SHEET_BYTES if kind == "xlsx" else MAX_BYTES):
        raise DeltaBMIError(
            f"{path} unpacks to over {limit // 2**30} GB, or to {MAX_RATIO} times its size. Keep only the columns and "
            "rows that you need."
        )


def _read_typed(file: IO[bytes] | gzip.GzipFile, kind: str, encoding: str) -> pd.DataFrame:
    if kind == "parquet":
        cells = pd.read_parquet(file)
        return cells.reset_index(drop=cells.index.names == [None])
    cells = pd.read_sas(io.BytesIO(file.read()), format="xport", encoding=encoding)
    numbers = cells.select_dtypes("number")
    cells[numbers.columns] = numbers.mask(numbers.abs() < 1e-70, 0.0)  # pandas reads a SAS zero as 5.4e-79
    return cells


def _sheet_as_csv(path: Path, file: IO[bytes] | gzip.GzipFile, sheet: str | None) -> io.StringIO:
    sheets = pd.read_excel(file, sheet_name=[sheet] if sheet else None, header=None, dtype=object, na_filter=False)
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if len(filled) != 1:
        raise DeltaBMIError(
            f"{path} has {len(filled)} sheets with data {filled}. Name one with `sheet:` in cohort.yaml."
        )
    return io.StringIO(sheets[filled[0]].to_csv(header=False, index=False))


def _read_text(path: Path, file: IO[str], spec: TableSpec, keys: Collection[str], text: Collection[str]) -> RawTable:
    sample = list(islice(file, SAMPLE_LINES))
    candidates = [
        (line, separator, next(csv.reader([sample[line]], delimiter=separator, skipinitialspace=True), []))
        for line in range(min(len(sample), HEADER_WITHIN_LINES))
        for separator in SEPARATORS
    ]
    line, separator, header = candidates[_require_key(path, [names for *_, names in candidates], keys)]
    as_text = {column_key(name) for name in text}
    patterns = [name.lower() for name in text if "*" in name]
    text_positions = {
        position
        for position, name in enumerate(header)
        if column_key(name) in as_text or any(fnmatchcase(name.lower(), pattern) for pattern in patterns)
    }
    decimal = spec.decimal or _decimal_mark(sample[line + 1 :], separator, text_positions)

    file.seek(0)
    for _ in range(line + 1):
        file.readline()
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        cells = pd.read_csv(
            file,
            sep=separator,
            names=range(len(header)),
            index_col=False,
            dtype=dict.fromkeys(text_positions, str),
            decimal=decimal or ".",
            keep_default_na=False,
            na_values=EMPTY_CELLS,
            skipinitialspace=True,
            skip_blank_lines=False,
            float_precision="round_trip",
            low_memory=False,
        )
    return RawTable(path, _tidy(path, cells.set_axis(cells.index + line + 2), header), decimal)


def _require_key(path: Path, headers: list[list[str]], keys: Collection[str]) -> int:
    wanted = {column_key(key) for key in keys}
    for position, header in enumerate(headers):
        if wanted & {column_key(name) for name in header}:
            return position
    seen = max(headers, key=len, default=[])
    found = f"Its columns seem to be: {', '.join(map(str, seen[:12]))}" if any(seen) else "It is empty"
    remedy = (
        "Name yours in cohort.yaml, as in `columns: {person_id: MY_ID}`." if "person_id" in keys else "Rename yours."
    )
    raise DeltaBMIError(f"{path} has no column {' or '.join(map(repr, keys))}. {found}. {remedy}")


def _decimal_mark(lines: list[str], separator: str, skip: set[int]) -> str | None:
    lines = lines[: max(50, 5_000_000 // (1 + len(lines[0])))] if lines else []
    for mark, pattern in ((",", DECIMAL_COMMA), (".", DECIMAL_POINT)):
        sign = '"' if mark == separator else mark  # a cell holds the separator only within quotes
        rows = csv.reader(lines if any(sign in line for line in lines) else [], delimiter=separator)
        if any(pattern.fullmatch(cell.strip()) for row in rows for at, cell in enumerate(row) if at not in skip):
            return mark
    return None


def _tidy(path: Path, cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Name the columns, trim text, and drop nameless columns, empty rows and repeats of the header."""
    names = pd.Index([str(name).strip() for name in header])
    cells = cells.set_axis(names, axis=1).loc[:, names != ""].copy()
    if cells.columns.has_duplicates:
        twice = cells.columns[cells.columns.duplicated()][0]
        raise DeltaBMIError(f"{path} has two columns named '{twice}'. Rename or remove one.")
    for name in cells.select_dtypes(["object", "string", "category"]):
        trimmed = cells[name].astype(str).str.strip()
        cells[name] = trimmed.mask(cells[name].isna() | trimmed.isin(EMPTY_CELLS))
    is_header = pd.Series(all(cells.dtypes == "object"), index=cells.index)
    if is_header.any():
        is_header = cells.eq(list(cells.columns)).all(axis=1)
    return cells[~is_header].dropna(how="all")
