"""Ward clusters of people on a model's strongest analytes, shown by their means so that no person is."""

import pandas as pd

from deltabmi.analyses.omics import weights
from deltabmi.analyses.omics.sources import Source
from deltabmi.models.tabular.head import Head
from deltabmi.plots.attribution import correlation_map
from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.runs.findings import Plot, Table

ANALYTES = 15
MAX_PEOPLE = 4000  # Ward's method holds the distance of every pair


def ward_clusters(source: Source, mismatched: pd.Series, count: int, seed: int) -> tuple[Table, Plot] | None:
    from scipy.cluster.hierarchy import fcluster, ward

    if not isinstance(source.run.model, Head):
        return None
    names = weights.strongest(weights.by_fold(source.run.model))[:ANALYTES]
    people = source.sample.visits.sample(min(len(source.rows), MAX_PEOPLE), random_state=seed).index
    if len(names) < 2 or len(people) < count * 2 * SMALLEST_COUNT:
        return None
    z = weights.z_scores(source.run, people)[names]
    cluster = pd.Series(fcluster(ward(z.fillna(0)), count, "maxclust"), people)
    facts = {"bmi": source.column("measured"), "predicted": source.column("predicted"), "mismatched": mismatched}
    means = pd.DataFrame(facts).loc[people].astype(float).groupby(cluster).mean()
    counts = {"n": cluster.value_counts(), "n_mismatched": mismatched[people].groupby(cluster).sum()}
    table = pd.DataFrame(counts).join(means.drop(columns="mismatched")).sort_values("predicted")
    table.insert(0, "cluster", [f"Cluster {number}" for number in range(1, len(table) + 1)])
    shown = table[table["n"] >= SMALLEST_COUNT]
    profile = z.groupby(cluster).mean().loc[shown.index].set_axis(shown["cluster"])
    return (
        Table(
            table,
            f"Ward clusters of {len(people):,} people on the {len(names)} strongest analytes, with their mean BMIs.",
        ),
        Plot(correlation_map(profile, "Mean z-score", 2), "Each cluster's mean of those analytes."),
    )
