"""An exposure as the models see it: its scale, and its groups."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from deltabmi.analyses.sample import Sample
from deltabmi.analyses.scored import Scored, amount
from deltabmi.analyses.strata import as_levels
from deltabmi.errors import DeltaBMIError, suggest
from deltabmi.stats.design import quantiles, standard_deviation

TERTILES = ("Bottom tertile", "Middle tertile", "Top tertile")


@dataclass(frozen=True)
class Exposure:
    label: str
    unit: str
    groups: pd.Series  # categorical; the first is the reference
    sd: float | None = None  # None if the exposure is categorical
    cuts: tuple[float, ...] = ()
    grouping: str = "its levels"

    @property
    def levels(self) -> list[str]:
        return list(self.groups.cat.categories)


def describe_exposure(
    scored: Scored, sample: Sample, cuts: tuple[float, ...] | None, reference: str | None
) -> Exposure:
    """SD and tertiles come from everyone with an index visit, so they are the same for every outcome and stratum."""
    values = sample.exposure
    label, unit = scored.label(str(values.name))
    if not pd.api.types.is_numeric_dtype(values) or values.nunique() == 2:
        if cuts:
            raise DeltaBMIError(f"The exposure '{values.name}' is categorical, so it takes no cuts.")
        groups = as_levels(values, "an exposure")
        levels = list(groups.cat.categories)
        if reference and reference not in levels:
            raise DeltaBMIError(
                f"The exposure '{values.name}' has no level '{reference}'. {suggest(reference, levels)}"
            )
        return Exposure(label, unit, groups.cat.reorder_categories(sorted(levels, key=lambda name: name != reference)))
    if reference:
        raise DeltaBMIError(
            f"The exposure '{values.name}' is numeric, so it takes no reference. If its numbers are codes, list it "
            "under `categorical:` of the visits in cohort.yaml."
        )

    weights = None if sample.weights is None else sample.weights.to_numpy()
    edges = np.unique(cuts or quantiles(values.to_numpy(), [1 / 3, 2 / 3], weights))
    if not cuts and edges[-1] == values.max():  # so many ties that the top group would be empty
        edges = np.unique([*edges[:-1], values[values < edges[-1]].max()])
    shown = [amount(edge, "") if not cuts else f"{edge:g}" for edge in edges]
    names = [f"Up to {shown[0]}", *(f"Over {low} to {high}" for low, high in pairwise(shown)), f"Over {shown[-1]}"]
    are_tertiles = not cuts and len(edges) == 2
    cut_at = f"{' and '.join(shown)} {unit}".strip()
    return Exposure(
        label,
        unit,
        groups=pd.cut(values, [-np.inf, *edges, np.inf], labels=TERTILES if are_tertiles else names),
        sd=standard_deviation(values.to_numpy(), weights),
        cuts=tuple(edges.tolist()),
        grouping=f"{'tertiles' if are_tertiles else 'groups'} (cut at {cut_at})",
    )
