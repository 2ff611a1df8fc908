"""What the profile model says of itself."""

from typing import TYPE_CHECKING

from deltabmi.models.subgroups.base import STABLE
from deltabmi.models.subgroups.profile_search import SUBGROUP, TAIL
from deltabmi.privacy import shown_count
from deltabmi.stats.subgroups.separation import LEAST_VALLEY

if TYPE_CHECKING:
    from deltabmi.models.subgroups.profiles import Profiles

CAPTIONS = {
    "communities": "Every community, named by its largest residual, with its tests. `replication` is the median "
    "probability of its certain members in the cohort that agrees least; `valley` is in standard errors.",
    "residual_models": "Each biomarker's line on the covariates.",
    "profile_weights": "Each profile's weight in the mixture.",
    "profile_means": "Mean residuals, in SDs.",
    "profile_covariances": "Covariances of the residuals.",
}


def verdict(model: "Profiles") -> str:
    if model.parameters:
        return "The profiles come from given parameters, and were not tested in this cohort."
    tests = model.facts["tests"]

    def named(kind: str) -> str:
        sexes: dict[str, list[str]] = {}
        for test in tests:
            if test["verdict"] == kind:
                sexes.setdefault(test["profile"], []).append(test["sex"])
        return ", ".join(
            name + f" ({own[0]} only)" * (len(own) < len(model.by_sex) + len(model.facts["too_few"]))
            for name, own in sexes.items()
        )

    text = (
        f"These profiles are subgroups, which replicate and stand apart from the rest: {named(SUBGROUP)}."
        if named(SUBGROUP)
        else f"No subgroups: of {len(tests)} communities, none replicates and stands apart from the rest."
    )
    if named(TAIL):
        text += (
            f" These replicate, but are tails, which skewed biomarkers give without any subgroup: {named(TAIL)}. "
            "Their probabilities describe degrees of discordance, not kinds of people."
        )
    return text + "".join(
        f" Too few people are {sex} for a search, so they have no scores." for sex in model.facts["too_few"]
    )


def methods(model: "Profiles") -> str:
    start = (
        f"In each sex, {', '.join(model.markers)}{' (as logarithms, if never negative)' * model.log} were regressed on "
        f"{', '.join(model.facts['covariates']) or 'nothing'}, and the residuals standardised."
    )
    if model.parameters:
        return f"{start} The regressions and the mixture of Gaussians were given, and not refitted."
    where = f"every other level of {model.cohorts} with 100 people of that sex" if model.cohorts else "the other half"
    return (
        f"{start} {shown_count(model.facts['outliers'])} people with a value 5 SD or more from the mean were not "
        f"learned from. In {'the discovery cohort' if model.cohorts else 'a random half of the people'}, the "
        "nearest-neighbour graph was divided by the leading-eigenvector method and refined by Leiden's. Each community "
        "gave a Gaussian, weighted by eigenvector centrality; a concordant one (BC) was added, and their weights were "
        f"fitted. A community replicated if its members (probability from {model.certainty:g}) had such a median "
        f"probability for one community in {where}. In at most {model.check_people:,} people, it then had to improve "
        f"on one Gaussian by more than any community of {model.nulls} Gaussian data sets did, and to recur in "
        f"{model.resamples} resamples (mean Jaccard index from {STABLE}). It was called a subgroup if the density "
        f"between it and the rest dipped by {LEAST_VALLEY:g} standard errors, and by more than in {model.nulls} data "
        "sets with the same skew and rank correlations; otherwise a tail, if a mean residual reached "
        f"{model.least_residual:g} SD."
    )
