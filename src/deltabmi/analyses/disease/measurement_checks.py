"""Checks of the exposure itself: does it repeat, who lacks it, and does its model hold across devices and years?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Subjects
from deltabmi.analyses.baseline import baseline_table
from deltabmi.analyses.disease.risk_checks import NOTHING
from deltabmi.analyses.sample import IN_SAMPLE
from deltabmi.analyses.scored import listing, with_interval, with_unit
from deltabmi.analyses.strata import EVERYONE, strata
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Table
from deltabmi.stats.accuracy import bootstrap_accuracy
from deltabmi.stats.agreement import intraclass_correlation, kappa, standardised_difference

MIN_PEOPLE = 20
GAPS = {"Any gap": (0, np.inf), "Within a year": (0, 365), "Over a year": (365, np.inf)}
PERIODS = 3


def repeats(subjects: Subjects, draws: int, seed: int) -> Findings:
    scored, name = subjects.scored, str(subjects.sample.exposure.name)
    table = scored.table.assign(value=scored.values(name, "the exposure")).dropna(subset="value")
    if run := scored.run_of(name):  # one sample that was joined to two visits is no repeat
        table = table[
            ~table["visit_id"].isin(run.scores.loc[run.scores.duplicated(["person_id", "content"]), "visit_id"])
        ]
    table = table[table["person_id"].isin(subjects.visits["person_id"])]
    second = table[table.groupby("person_id").cumcount() == 1].set_index("person_id")
    first = table.drop_duplicates("person_id").set_index("person_id").loc[second.index]
    if len(second) < MIN_PEOPLE or first["value"].equals(second["value"]):
        return NOTHING
    days = (second["date"] - first["date"]).dt.days if "date" in table else pd.Series(np.nan, second.index)
    measure, agreement = ("icc", intraclass_correlation) if subjects.exposure.sd else ("kappa", kappa)
    rows = []
    for gap, (low, high) in GAPS.items():
        own = days.between(low, high, "left") | (gap == "Any gap")
        if own.sum() >= MIN_PEOPLE:
            pair, units = (
                (first["value"][own].to_numpy(), second["value"][own].to_numpy()),
                first["unit"][own].to_numpy(),
            )
            rows.append(
                {
                    "gap": gap,
                    "n": own.sum(),
                    "median_days": days[own].median(),
                    **agreement(*pair, units, draws, seed).columns(measure),
                }
            )
    words = "an intraclass correlation" if subjects.exposure.sd else "a κ"
    return Findings(
        "",
        [
            f"In {shown_count(rows[0]['n'])} people with two visits, {subjects.exposure.label} repeats with {words} of "
            f"{with_interval(rows[0], measure)}."
        ],
        "Each person's first two values were compared by "
        f"{'the one-way intraclass correlation' if subjects.exposure.sd else 'κ'}, "
        "with a bootstrap interval.",
        {f"repeat_{measure}": rows[0][measure]},
        {"repeats": Table(pd.DataFrame(rows), "Agreement between a person's first two visits.")},
    )


def included(subjects: Subjects) -> Findings:
    scored, left_out = subjects.scored, subjects.sample.left_out
    first = scored.table.drop_duplicates("person_id")
    reasons = first["person_id"].map(left_out)
    groups = {
        "Analysed": reasons.isna(),
        "Used for the model": reasons == IN_SAMPLE,
        "Left out": reasons.notna() & (reasons != IN_SAMPLE),
    }
    groups = {name: mask for name, mask in groups.items() if mask.sum() >= MIN_PEOPLE}
    shown = first.filter(
        list(dict.fromkeys(["age", "sex", "ethnicity", "bmi", "setting", *subjects.sample.covariates]))
    )
    if len(groups) < 2 or "Analysed" not in groups or shown.empty:
        return NOTHING
    differences = pd.DataFrame(
        {"characteristic": scored.label(name)[0]}
        | {
            group: standardised_difference(values[groups["Analysed"]], values[mask])
            for group, mask in list(groups.items())[1:]
        }
        for name, values in shown.items()
    )
    unlike = differences.loc[differences.iloc[:, -1].abs() > 0.1, "characteristic"].tolist()
    verdict = f"differ from those analysed in {listing(unlike)}" if unlike else "are much like those analysed"
    return Findings(
        "",
        [f"The people {list(groups)[-1].lower()} {verdict}."],
        "Analysed and other people were compared at their first visit by standardised differences; over 0.1 "
        "counts as a difference.",
        tables={
            "included": Table(
                baseline_table(shown.rename(columns=lambda name: with_unit(*scored.label(name))), groups),
                "Analysed people beside the others.",
            ),
            "standardised_differences": Table(differences, "Against the analysed people; for categories, the largest."),
        },
    )


def by_device(subjects: Subjects, devices: Sequence[str], draws: int, seed: int) -> Findings:
    scored, name = subjects.scored, str(subjects.sample.exposure.name)
    prefix = name.removesuffix(name.rpartition(".")[2])
    if not scored.run_of(name) or f"{prefix}predicted" not in scored.table:
        return NOTHING
    rows = scored.table.dropna(subset=[f"{prefix}predicted", f"{prefix}measured"])
    rows = rows[rows["person_id"].isin(subjects.visits["person_id"])]
    groups = strata(scored, rows.index, devices)
    if "date" in rows and (years := rows["date"].dt.year).nunique() > 1:
        for _, own in years.groupby(pd.qcut(years, PERIODS, duplicates="drop"), observed=True):
            groups[f"Years {own.min():.0f}–{own.max():.0f}"] = years.between(own.min(), own.max())
    found = []
    for group, mask in groups.items():
        if (n := (own := rows[mask])["person_id"].nunique()) >= MIN_PEOPLE:
            pair = (own[f"{prefix}{column}"].to_numpy() for column in ("predicted", "measured"))
            estimates = bootstrap_accuracy(*pair, own["unit"].to_numpy(), draws, seed)  # type: ignore[call-arg]
            columns = {
                key: value for name in ("r2", "mae", "bias") for key, value in estimates[name].columns(name).items()
            }
            found.append({"group": group, "n": n, **columns})
    if len(found) < 3:
        return NOTHING
    table = pd.DataFrame(found)
    parts = table[table["group"] != EVERYONE]
    return Findings(
        "",
        [
            (
                f"Across {len(parts)} devices, sites and periods, the mean error runs from {parts['bias'].min():z.2f} "
                f"to {parts['bias'].max():z.2f}."
            ).replace("-", "−")
        ],
        "Accuracy was repeated by device, site and third of the calendar years.",
        tables={"devices": Table(table, "Accuracy by device and period. A bias there passes into the gap.")},
    )
