"""The pass over a cohort's own genotypes: ancestry, relatives, each variant's test, and heritability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.special import stdtr
from scipy.stats import skew

from deltabmi.analyses.scans.genome_quality import Quality, placed_on_autosomes
from deltabmi.cohort.genotypes import Genotypes
from deltabmi.cores import on_all_cores
from deltabmi.stats.cox import Z95
from deltabmi.stats.design import orthonormal
from deltabmi.stats.genetics.calls import dosages, frequencies, skews, tally
from deltabmi.stats.genetics.mixed import VariantTests, allowing_for_skew, greml
from deltabmi.stats.genetics.structure import Relatives, find_relatives, principal_components, relationship_matrix

UNPLACED = "not placed on chromosomes 1 to 22"
MIN_FOR_HERITABILITY, WIDE_CHUNK = 200, 32_000_000


@dataclass(frozen=True, eq=False)
class GenomeScan:
    genotypes: Genotypes
    people: np.ndarray  # rows of the .fam file
    trait: np.ndarray
    covariates: np.ndarray
    quality: Quality
    model: Literal["linear", "sparse", "exact"]
    components: int
    standardised: bool
    seed: int

    @cached_property
    def markers(self) -> np.ndarray:
        return self.quality.marker_calls(self.genotypes, self.people)

    @cached_property
    def ancestry(self) -> np.ndarray:
        return (
            principal_components(self.markers, self.components, self.seed)
            if self.components
            else self.covariates[:, :0]
        )

    @cached_property
    def relatives(self) -> Relatives:
        return find_relatives(self.markers, self.ancestry)

    @cached_property
    def relationships(self) -> np.ndarray:
        def parts() -> Iterator[np.ndarray]:
            for chunk in self.genotypes.chunks(self._placed, self.people, WIDE_CHUNK):
                calls = self.genotypes.calls(chunk, self.people)
                if (good := self.quality.reasons(tally(calls), len(self.people)) == "").any():
                    yield dosages(calls[good], self.standardised)

        return relationship_matrix(parts(), len(self.people))

    def variants(self) -> pd.DataFrame:
        """All of them, each with its test or the `reason` for none."""
        eigen = self.relatives.eigen() if self.model == "sparse" else None
        if self.model == "exact":
            eigen = eigh(self.relationships, lower=True, driver="evd", check_finite=False)
        tests = VariantTests(self.trait, self._design(), eigen, refit=self.model == "exact")

        def test(chunk: np.ndarray) -> np.ndarray:
            counts = tally(calls := self.genotypes.calls(chunk, self.people))
            return np.column_stack([*tests(dosages(calls, counts=counts)), counts])

        found = np.vstack(on_all_cores(test, self.genotypes.chunks(self._placed, self.people), None, "Variants"))
        beta, se, counts, n = found[:, 0], found[:, 1], found[:, 2:], len(self.people)
        reasons = self.quality.reasons(counts, n)
        reasons[(reasons == "") & np.isnan(beta)] = "the covariates determine it"
        columns = {"beta": beta, "se": se, "frequency": frequencies(counts, n), "n": n - counts[:, 2].astype(int)}
        t = np.abs(beta / se)
        if len(np.unique(self.trait)) == 2:
            t = np.fmin(t, allowing_for_skew(t, np.sign(beta) * skew(self.trait) * skews(counts, n) / np.sqrt(n)))
        columns |= {"p": (2 * stdtr(tests.degrees, -t)).clip(min=1e-300), "reason": reasons}
        table = self.genotypes.variants.join(pd.DataFrame(columns, self._placed))
        return table.assign(reason=table["reason"].fillna(UNPLACED), source=table.index)

    def heritability(self) -> pd.DataFrame:
        """In unrelated people, where there are enough, and in everyone."""
        everyone = np.ones(len(self.people), bool)
        groups = (
            {"Unrelated": self.relatives.unrelated(), "With relatives": everyone}
            if self.relatives.pairs
            else {"Unrelated": everyone}
        )
        rows = []
        for name, own in groups.items():
            if own.sum() >= MIN_FOR_HERITABILITY:
                matrix = self.relationships if own.all() else self.relationships[np.ix_(own, own)]
                h2, se = greml(self.trait[own], self._design(own), matrix)
                low, high = np.clip([h2 - Z95 * se, h2 + Z95 * se], 0, 1) if np.isfinite(se) else (0.0, 1.0)
                rows.append({"people": name, "n": own.sum(), "h2": h2, "h2_low": low, "h2_high": high, "se": se})
        return pd.DataFrame(rows)

    @cached_property
    def _placed(self) -> np.ndarray:
        return np.flatnonzero(placed_on_autosomes(self.genotypes.variants))

    def _design(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        columns = orthonormal(np.hstack([self.covariates, self.ancestry])[rows])
        return np.column_stack([np.ones(len(columns)), columns])
