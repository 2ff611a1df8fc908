"""Diagnosis codes: their spellings, and the patterns that code lists are written in."""

import re
from collections.abc import Iterable

import pandas as pd

from deltabmi.errors import DeltaBMIError

PATTERN_SHAPES = {"icd9": r"\d[\dX]{2,4}|V[\dX]{0,4}|E([089][\dX]{0,3})?", "icd10": r"[A-Z](\d[0-9A-Z]{0,6})?"}


def system_name(label: str) -> str:
    """icd9 or icd10 for any usual spelling ("ICD-10-CM", "9"); any other system in lower case."""
    icd = re.fullmatch(r"(?:icd)?[\s_-]*0?(9|10)(?:[.,]0)?[\s_-]*(?:cm|gm|am|ca)?", label.strip().lower())
    return f"icd{icd[1]}" if icd else label.strip().lower()


def bare_code(code: str) -> str:
    """Upper case without the dot, with the leading zeros that a spreadsheet takes from 025.0 restored."""
    code = re.sub(r"^(\d+),(\d{1,2})$", r"\1.\2", code.upper().strip(" *†+!-"))
    category, _, detail = code.partition(".")
    return (category.zfill(3) if category.isdigit() else category) + detail


def bare_codes(codes: pd.Series) -> pd.Series:
    return codes.map({code: bare_code(code) for code in codes.dropna().unique()}).astype(object)


def checked_patterns(patterns: tuple[str, ...], system: str, outcome: str) -> tuple[str, ...]:
    """A pattern that no code could match would lose cases without a sign."""
    shape = PATTERN_SHAPES.get(system, r"[^,;%]+")
    for pattern in patterns:
        if not all(re.fullmatch(shape, bare_code(end)) for end in re.split("[-–]", pattern.strip("-"), maxsplit=1)):
            raise DeltaBMIError(
                f"Outcome '{outcome}' in cohort.yaml has '{pattern}', which is no {system} code. List prefixes, "
                "ranges or wildcards in brackets, as in `icd10: [E11, I10-I15]` and `icd9: [250.x0]`."
            )
    return patterns


def matches(codes: pd.Series, patterns: Iterable[str]) -> pd.Series:
    """Whether each bare code falls under a prefix (E11), a range (I10-I15) or a wildcard (250.x0)."""
    distinct = pd.Series(codes.unique(), dtype=str)
    found = pd.Series(False, index=distinct.index)
    for pattern in patterns:
        if "-" in (span := pattern.replace("–", "-").strip("-")):
            first, _, last = (bare_code(part) for part in span.partition("-"))
            if len(first) != len(last) or first > last:
                raise DeltaBMIError(f"The code range '{pattern}' needs two ends of one length, as in I10-I15.")
            found |= distinct.str[: len(first)].between(first, last) & (distinct.str.len() >= len(first))
            continue
        code = bare_code(pattern)
        stem = code[:1] + code[1:].rstrip("X")
        if "X" in stem[1:]:
            # Digits that a code leaves out read as 0, which in ICD-9 means "unspecified".
            wild = re.escape(stem[0]) + re.escape(stem[1:]).replace("X", ".")
            found |= distinct.str.ljust(len(stem), "0").str.match(wild)
        else:
            found |= distinct.str.startswith(stem)
    return codes.isin(distinct[found])
