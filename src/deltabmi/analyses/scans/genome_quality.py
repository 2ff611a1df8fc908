"""Which variants and people a genome scan keeps, and the markers that tell ancestry and relatives."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.cohort.genotypes import Genotypes
from deltabmi.cores import on_all_cores
from deltabmi.errors import Unavailable
from deltabmi.options import Count, Positive, Probability
from deltabmi.stats.genetics.calls import frequencies, hardy_weinberg_p, tally, tally_people
from deltabmi.stats.genetics.structure import pruned

AUTOSOMES, MARKER_MAF, WINDOW, SAMPLE_VARIANTS = 22, 0.05, 500, 20_000


@dataclass(frozen=True)
class Quality:
    min_maf: Probability
    max_missing: Probability
    min_hardy_weinberg_p: Probability
    max_missing_of_person: Probability
    max_heterozygosity_sd: Positive
    markers: Count

    def unfit_people(self, genotypes: Genotypes, people: np.ndarray) -> dict[str, np.ndarray]:
        """Judged on evenly spread variants that are themselves well called."""
        placed = np.flatnonzero(placed_on_autosomes(genotypes.variants))
        if not len(placed):
            raise Unavailable("No variant has a position on chromosomes 1 to 22.")

        def count(chunk: np.ndarray) -> np.ndarray:
            calls = genotypes.calls(chunk, people)
            good = tally(calls)[:, 2] <= max(0.2, self.max_missing) * len(people)
            return np.vstack([tally_people(calls if good.all() else calls[good]), np.full(len(people), good.sum())])

        chunks = genotypes.chunks(placed[:: -(-len(placed) // SAMPLE_VARIANTS)], people)
        missing, mixed, total = sum(on_all_cores(count, chunks, None, "People"))  # type: ignore[misc]
        share = mixed / np.maximum(total - missing, 1)
        return {
            f"over {self.max_missing_of_person:.0%} of genotypes missing": missing > self.max_missing_of_person * total,
            f"heterozygosity beyond {self.max_heterozygosity_sd:g} SD": np.abs(share - share.mean())
            > self.max_heterozygosity_sd * share.std(),
        }

    def reasons(self, counts: np.ndarray, people: int) -> np.ndarray:
        """Why each variant is left out, if it is."""
        p = frequencies(counts, people)
        failures = {
            f"missing in over {self.max_missing:.0%}": counts[:, 2] > self.max_missing * people,
            f"minor allele frequency under {self.min_maf:g}": np.minimum(p, 1 - p) < max(self.min_maf, 1e-12),
            f"Hardy–Weinberg p under {self.min_hardy_weinberg_p:g}": hardy_weinberg_p(counts, people)
            < self.min_hardy_weinberg_p,
        }
        return np.array(["", *failures], object)[np.select(list(failures.values()), [1, 2, 3], 0)]

    def marker_calls(self, genotypes: Genotypes, people: np.ndarray) -> np.ndarray:
        """Common variants in little LD, spread over the genome."""
        placed = np.flatnonzero(placed_on_autosomes(genotypes.variants))
        placed = placed[:: -(-len(placed) // (2 * self.markers))]
        windows = np.array_split(placed, -(-len(placed) // WINDOW))

        def choose(window: np.ndarray) -> np.ndarray:
            counts = tally(calls := genotypes.calls(window, people))
            common = np.abs(frequencies(counts, len(people)) - 0.5) <= 0.5 - MARKER_MAF
            good = np.flatnonzero(common & (self.reasons(counts, len(people)) == ""))
            return window[good[pruned(calls[good])]]

        kept = np.concatenate(on_all_cores(choose, windows, None, "Markers"))
        if len(kept) < 50:
            raise Unavailable("Fewer than 50 common variants pass the checks, too few to tell ancestry and relatives.")
        spread = np.linspace(0, len(kept) - 1, min(len(kept), self.markers)).astype(int)
        return genotypes.calls(kept[spread], people)


def placed_on_autosomes(variants: pd.DataFrame) -> pd.Series:
    return variants["chromosome"].between(1, AUTOSOMES) & (variants["position"] > 0)
