"""What the manifold model says of itself."""

from typing import TYPE_CHECKING

from deltabmi.models.subgroups.base import STABLE
from deltabmi.stats.subgroups.separation import LEAST_VALLEY

if TYPE_CHECKING:
    from deltabmi.models.subgroups.manifold import Manifold

CAPTIONS = {
    "subgroup_tests": "Each group that a valley parts from the largest one, with its tests. `n` counts mapped people.",
    "fitting": "Each category's radii and neighbours. A point with 10 or fewer in its cylinder fell back to the ball.",
    "categories": "The category of each biomarker.",
    "category_indices": "Six indices for each number of categories. Less is better for Davies–Bouldin and the C-index.",
    "singular_values": "Singular values of the standardised biomarkers, over the largest, before and after fitting.",
}


def verdict(model: "Manifold") -> str:
    fits = [fit for fit in model.facts["fits"] if "islands" in fit]
    split = sum(fit["islands"] > 1 for fit in fits)
    maps = (
        f"{len(model.members)} categories of biomarkers gave {len(fits)} maps, and {split} of them broke into islands"
    )
    count = model.facts["subgroups"]
    text = (
        f"{count} subgroup{'s' * (count > 1)}, in {', '.join(model.groupings)}, passed every test. {maps}."
        if count
        else f"No subgroups. {maps}" + (", but none of those passed the tests." if split else ".")
    )
    warnings = {
        "most cylinders were nearly empty, so fitting was plain averaging; try a larger model.r1": [
            fit["category"] for fit in fits if fit["share_fell_back"] > 0.5 and model.mode == "cylinder"
        ],
        "most cylinders held most people, so fitting erased any shape; try a smaller model.r1": [
            fit["category"] for fit in fits if fit["median_in_cylinder"] > fit["n"] / 2
        ],
    }
    return " ".join([text, *(f"In {', '.join(names)}, {why}." for why, names in warnings.items() if names)])


def methods(model: "Manifold") -> str:
    number = "as asked" if model.categories else "by the highest silhouette"
    r1 = "was given" if model.r1 else f"followed from σ = {model.sigma}" if model.sigma else None
    r2 = "was given" if model.r2 else "was the larger of the paper's formula and 2·r1" if model.sigma else "was 2·r1"
    shape = "a cylinder that points to the mean of its ball" if model.mode == "cylinder" else "its ball"
    return (
        f"The {len(model.panel.labels):,} biomarkers were corrected for any batch, embedded by UMAP of their rank "
        f"correlations, and cut by average linkage into {len(model.members)} categories, {number}. In each, the "
        f"{'ranks' if model.ranked else 'z-scores'} of everyone with all its biomarkers were fitted to a manifold: "
        f"each point became the mean of {shape}{', and was then averaged with its neighbours' * model.final_pass}. "
        f"The radius r1 {r1 or 'was the median distance to the 50th neighbour'}, and r2 {r2}. At most "
        f"{model.mapped:,} people were mapped by UMAP ({model.distance} distance of standardised values), and DBSCAN "
        f"(radius {model.radius:g}, {model.min_points} points) found islands; if they gave no groups, k-means cut the "
        "map in eight. These were merged unless the density of the unfitted data dipped between them by "
        f"{LEAST_VALLEY:g} standard errors. A remaining group was a subgroup if it recurred in {model.resamples} "
        f"resamples with other seeds and radii (mean Jaccard index from {STABLE}), and if its dip was deeper than any "
        f"that the same steps found in {model.nulls} Gaussian-copula data sets of at most {model.check_people:,} "
        "people. The largest group is the reference. Everyone was assigned by a Gaussian of each group's ranks."
    )
