"""Groups diagnoses into diseases: by a phecode map in any of its public layouts, or else by three-character code."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from deltabmi.cohort.codes import bare_codes, system_name
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.tables import column_key, read_table, table_stem
from deltabmi.errors import DeltaBMIError

SPELLINGS = {
    "code": ("code", "icd", "icd9", "icd10", "icd9cm", "icd10cm"),
    "name": ("description", "phenotype", "phecode_string"),
    "group": ("category_string", "group", "category", "phecode_category"),
    "range": ("phecode_exclude_range", "excl_phecodes", "exl_phecodes"),
}
KEYS = ("phecode", "phecode_unrolled", "exclusion_criteria")
PREVENTION = re.compile(r"[A-Z]\d{2,4}P")  # NHANES's mark for a medicine that is to prevent the disease
# Each chapter's name, and its first category in ICD-10 and in ICD-9.
CHAPTERS = [
    *[("infections", "A00", "001"), ("neoplasms", "C00", "140"), ("blood", "D50", "280")],
    *[("endocrine/metabolic", "E00", "240"), ("mental", "F00", "290"), ("nervous", "G00", "320")],
    *[("eye and ear", "H00", "360"), ("circulatory", "I00", "390"), ("respiratory", "J00", "460")],
    *[("digestive", "K00", "520"), ("skin", "L00", "680"), ("musculoskeletal", "M00", "710")],
    *[("genitourinary", "N00", "580"), ("pregnancy", "O00", "630"), ("perinatal", "P00", "760")],
    *[("congenital", "Q00", "740"), ("symptoms", "R00", "780"), ("injuries", "S00", "800"), ("other", "U00", "E")],
]


@dataclass
class DiseaseMap:
    """Without `codes`, a disease is a three-character category of one ICD version."""

    codes: dict[tuple[str, str], dict[str, set[str]]] = field(default_factory=dict)  # by system and vocabulary
    parents: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    barred: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # what keeps one from being a control
    facts: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))  # name, group, sex, range

    @classmethod
    def read(cls, path: Path) -> "DiseaseMap":
        found = cls()
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file == path or table_stem(file):
                found._add(file)
        if not found.codes:
            raise DeltaBMIError(
                f"{path} maps no ICD code to a phecode. Give the map itself, or a folder that holds it."
            )
        return found

    def diseases_of(self, counts: pd.Series) -> dict[tuple[str, str], set[str]]:
        """For each system and code that `counts` counts, its diseases with their parents."""
        if not self.codes:
            return {key: set(self._category(*key)) for key in counts.index}

        shares = counts.groupby(level=0).sum() / counts.sum()
        for system in {"icd9", "icd10"}.intersection(shares.index[shares >= 0.01]) - {key[0] for key in self.codes}:
            raise DeltaBMIError(
                f"{shares[system]:.0%} of the diagnoses are {system} codes, which the phecode map lacks, so their "
                "cases would count as controls. Give a folder with a map of each version."
            )

        def coverage(vocabulary: tuple[str, str]) -> int:
            return sum(
                n for (system, code), n in counts.items() if system == vocabulary[0] and code in self.codes[vocabulary]
            )

        ranked, found = sorted(self.codes, key=coverage, reverse=True), {}
        for system, code in counts.index:
            maps = [self.codes[vocabulary] for vocabulary in ranked if vocabulary[0] == system]
            stems = [] if PREVENTION.fullmatch(code) else [code[:length] for length in range(len(code), 2, -1)]
            direct = next((own[stem] for stem in stems for own in maps if stem in own), set())
            found[system, code] = direct.union(*map(self._above, direct))
        return found

    @property
    def rules(self) -> str:
        """What the map held, for the methods."""
        held = {key for facts in self.facts.values() for key in facts}
        related = "no controls" if self.barred or "range" in held else "still controls, as the map lists no exclusions"
        sexes = "sex-specific phecodes were tested in that sex" if "sex" in held else "the map restricts none to a sex"
        return f"people with a related phecode were {related}, and {sexes}"

    def barring(self, disease: str, among: list[str]) -> set[str]:
        if self.barred:
            return self.barred[disease]
        spans = re.findall(r"([\d.]+)(?:\s*-\s*([\d.]+))?", self.facts[disease].get("range", ""))
        return {one for one in among for low, high in spans if float(low) <= float(one) <= float(high or low)}

    def _above(self, disease: str) -> set[str]:
        if self.parents or self.facts[disease].get("rollup") == "0":
            return self.parents[disease] if self.parents else set()
        shorter = {disease[:end].rstrip(".") for end in range(disease.find(".") + 1, len(disease)) if "." in disease}
        return {parent for parent in shorter if parent in self.facts}

    def _category(self, system: str, code: str) -> Iterator[str]:
        if system not in ("icd9", "icd10"):
            self.facts[code] = {"name": code, "group": system}
            yield code
        elif not PREVENTION.fullmatch(code):
            category, column = code[: 4 if (system, code[0]) == ("icd9", "E") else 3], 1 + (system == "icd9")
            chapter = max(CHAPTERS, key=lambda one: one[column] * (one[column] <= category))[0]
            yield (disease := f"ICD-9 {category}" if system == "icd9" else category)
            self.facts[disease] = {"name": disease, "group": chapter}

    def _add(self, file: Path) -> None:
        cells = read_table(file, TableSpec(encoding="latin-1"), KEYS, ["*"]).cells.rename(columns=_key).astype(object)
        names = {ours: next((name for name in theirs if name in cells), "") for ours, theirs in SPELLINGS.items()}
        for column, into in (("phecode_unrolled", self.parents), ("exclusion_criteria", self.barred)):
            if column in cells:
                for disease, other in zip(_phecodes(cells.iloc[:, 0]), _phecodes(cells[column]), strict=True):
                    into[disease].add(other)
                return
        cells = cells.dropna(subset="phecode")
        cells = cells.assign(phecode=_phecodes(cells["phecode"]))
        if code := names["code"]:
            if code in ("code", "icd") and "vocabulary_id" not in cells:
                raise DeltaBMIError(
                    f"{file} does not say which ICD version its codes are. Name the column icd9 or icd10."
                )
            mapped = cells.assign(bare=bare_codes(cells[code]), vocabulary=cells.get("vocabulary_id", code))
            for vocabulary, rows in mapped.dropna(subset="bare").groupby("vocabulary"):
                own = self.codes.setdefault((system_name(vocabulary), f"{vocabulary} {file.name}"), {})
                for bare, disease in zip(rows["bare"], rows["phecode"], strict=True):
                    own.setdefault(bare, set()).add(disease)
        facts = pd.DataFrame(
            {ours: cells[name] for ours, name in names.items() if name and ours != "code"}, cells.index
        )
        if "rollup" in cells:
            facts["rollup"] = cells["rollup"].str[:1]
        if "sex" in cells:
            facts["sex"] = cells["sex"].str.lower().where(cells["sex"].str.lower().isin(["male", "female"]))
        elif "male_only" in cells:
            only = cells[["male_only", "female_only"]].apply(lambda flags: flags.str.lower().isin(["true", "1"]))
            facts["sex"] = only.idxmax(axis=1).str.removesuffix("_only").where(only.any(axis=1))
        for disease, row in facts.groupby(cells["phecode"]).first().to_dict("index").items():
            self.facts[disease] = {key: value for key, value in row.items() if value} | self.facts[disease]


def _key(name: str) -> str:
    return column_key(name.removeprefix("ï»¿"))  # the Catalog's files are Latin-1, and a copy may have gained a mark


def _phecodes(values: pd.Series) -> pd.Series:
    """A spreadsheet turns 008.50 into 8.5."""
    return values.str.replace(
        r"^(\d+)(?:[.,](\d*?)0*)?$", lambda m: m[1].zfill(3) + f".{m[2]}" * bool(m[2]), regex=True
    )
