"""PLINK 1 files, one fileset or one for each chromosome, read a chunk of variants at a time."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.errors import DeltaBMIError

SUFFIXES = (".bed", ".bim", ".fam")
CELLS_AT_ONCE = 4_000_000  # a chunk stays near the CPU's caches
BIM = ["chromosome", "variant_id", "centimorgans", "position", "effect_allele", "other_allele"]


def filesets(folder: Path, name: str) -> tuple[Path, ...]:
    """The stems that a name, or a pattern such as chr*, stands for."""
    name = name.removesuffix(".bed")
    stems = [folder / Path(name).expanduser()]
    if "*" in name:
        beds = glob.glob(f"{Path(name).expanduser()}.bed", root_dir=folder)  # noqa: PTH207  it may be absolute
        stems = [folder / bed.removesuffix(".bed") for bed in sorted(beds, key=_numbers_in_order)] or stems
    for file in (Path(f"{stem}{suffix}") for stem in stems for suffix in SUFFIXES):
        if not file.is_file():
            raise DeltaBMIError(f"{file} does not exist. Genotypes need a .bed, a .bim and a .fam file.")
    return tuple(stems)


def chromosome_numbers(names: pd.Series) -> pd.Series:
    """From 7 or chr7. X is 23, and anything else that is no number 0."""
    bare = {name: str(name).lower().removeprefix("chr") for name in names.unique()}
    return names.map({name: int(one) if one.isdecimal() else 23 * (one == "x") for name, one in bare.items()})


def people_of(stem: Path) -> pd.DataFrame:
    """FID and IID. The IID is the person_id."""
    people = _read(Path(f"{stem}.fam"), ["FID", "IID"])
    if (twice := people["IID"].duplicated()).any():
        raise DeltaBMIError(f"{stem}.fam has the IID '{people['IID'][twice].iloc[0]}' twice. It must be the person_id.")
    return people


@dataclass(frozen=True, eq=False)
class Genotypes:
    stems: Sequence[Path]
    people: pd.DataFrame
    variants: pd.DataFrame  # the columns of .bim, with `fileset` and `row`

    @classmethod
    def open(cls, stems: Sequence[Path]) -> "Genotypes":
        people, parts = people_of(stems[0]), []
        for number, stem in enumerate(stems):
            if number and not people_of(stem)["IID"].equals(people["IID"]):
                raise DeltaBMIError(
                    f"{stem}.fam and {stems[0]}.fam differ. All filesets need the same people in order."
                )
            own = _read(Path(f"{stem}.bim"), BIM)
            with (bed := Path(f"{stem}.bed")).open("rb") as file:
                if file.read(3) != b"l\x1b\x01" or bed.stat().st_size != 3 + len(own) * -(-len(people) // 4):
                    raise DeltaBMIError(f"{bed} does not fit its .bim and .fam. Make all three again with --make-bed.")
            parts.append(own.assign(fileset=number, row=own.index))
        variants = pd.concat(parts, ignore_index=True)
        variants["chromosome"] = chromosome_numbers(variants["chromosome"])
        variants["position"] = pd.to_numeric(variants["position"], errors="coerce").fillna(0).astype(np.int64)
        return cls(stems, people, variants)

    def rows_of(self, person_ids: pd.Series) -> np.ndarray:
        """Each person's row of the .fam file, or −1. An IID may have leading zeros that the cohort has dropped."""
        rows = pd.Series(self.people.index, self.people["IID"])
        bare = rows[~rows.index.isin(person_ids)].rename(lambda iid: iid.lstrip("0") or "0")
        found = person_ids.map(rows).fillna(person_ids.map(bare[~bare.index.duplicated(keep=False)]))
        return found.fillna(-1).to_numpy(int)

    def chunks(self, variants: np.ndarray, people: np.ndarray, cells: int = CELLS_AT_ONCE) -> list[np.ndarray]:
        return np.array_split(variants, -(-len(variants) // max(64, cells // len(people))) or 1)

    def calls(self, variants: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Variants × people: copies of the effect allele, or −127. Both are row numbers, the variants' in order."""
        return np.concatenate(parts) if len(parts := list(self._parts(variants, people))) != 1 else parts[0]

    def _parts(self, variants: np.ndarray, people: np.ndarray) -> Iterator[np.ndarray]:
        from bed_reader import open_bed

        owners, rows = self.variants["fileset"].to_numpy()[variants], self.variants["row"].to_numpy()[variants]
        for number in np.unique(owners):
            bed = Path(f"{self.stems[number]}.bed")
            count = (bed.stat().st_size - 3) // -(-len(self.people) // 4)
            with open_bed(bed, len(self.people), count, num_threads=1) as opened:
                yield opened.read((people, rows[owners == number]), "int8").T


def _read(path: Path, names: list[str]) -> pd.DataFrame:
    try:
        return pd.read_csv(path, sep=r"\s+", names=names, usecols=range(len(names)), dtype=str, na_filter=False)
    except ValueError:
        raise DeltaBMIError(f"{path} is not a PLINK 1 {path.suffix} file. Make it again with --make-bed.") from None


def _numbers_in_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)
