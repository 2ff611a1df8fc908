"""analysis=profile_risks: disease at baseline and later, in each profile against the concordant one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import Scored, with_interval
from deltabmi.analyses.strata import EVERYONE
from deltabmi.analyses.subgroups.allocated import POOLED, OfProfiles, Part, as_ratios, with_pooled
from deltabmi.cohort.markers import as_recorded, marker
from deltabmi.cohort.outcomes import PREVALENT, FollowUp, follow_ups
from deltabmi.errors import Unavailable
from deltabmi.models.subgroups.parameters import CONCORDANT
from deltabmi.options import Draws, NonNegative, Positive, Seed
from deltabmi.plots.estimates import ratio_dots
from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg
from deltabmi.stats.weighted_ratios import log_ratios

SYNDROME = "metabolic syndrome (WHO)"
MEDICINE_PATTERNS, NAMED = 8, 4
Row = dict


@dataclass(frozen=True)
class WithOutcomes(OfProfiles):
    """The options are explained in configs/analysis/shared/profile_outcomes.yaml."""

    diseases: tuple[str, ...]
    medicines: tuple[str, ...]
    outcomes: tuple[str, ...] | None
    free_of: dict[str, tuple[str, ...]]
    landmark_days: NonNegative
    draws: Draws
    seed: Seed

    def followed(self, part: Part) -> list[FollowUp]:
        outcomes = follow_ups(part.subjects.scored.cohort, self.outcomes, part.visits, self.landmark_days)
        for outcome in outcomes:
            ill = (part.flags(self.free_of.get(outcome.name, ())) == 1).any(axis=1)
            outcome.table.loc[ill, "excluded"] = PREVALENT
        return outcomes


@dataclass(frozen=True)
class ProfileRisks(WithOutcomes):
    horizons_years: tuple[Positive, ...]

    def run(self, scored: Scored) -> Findings:
        model, subjects = self.everyone(scored)
        parts = [part for part in self.parts(model, subjects) if part.p.shape[1] > 1]
        odds, rates, shares = list[Row](), list[Row](), list[Row]()
        for part in parts:
            try:
                outcomes = self.followed(part)
            except Unavailable:
                outcomes = []
            diseases = part.flags(self.diseases).assign(
                **{o.label: o.table["excluded"].eq(PREVALENT).astype(float) for o in outcomes if o.coded}
            )
            odds += self._odds(part, diseases)
            rates += [row for outcome in outcomes for row in self._rates(part, outcome)]
            shares += self._shares(part, diseases)
        if not shares:
            raise Unavailable("Too few people of either sex are allocated to profiles.")
        found = [
            _section(odds, "prevalence", "odds_ratio", ["sex", "condition", "adjusted", "profile"]),
            _section(rates, "incidence", "rate_ratio", ["sex", "condition", "adjusted", "profile"]),
        ]
        by = self.by or model.cohorts
        table = Table(
            as_ratios(pd.DataFrame(shares), "odds_ratio"),
            "Each profile's share, also among people without any listed disease"
            + f", and its odds against the largest level of {by}" * bool(by)
            + ".",
        )
        methods = (
            "Within each sex, prevalence and incidence were weighted by the probabilities, and compared with those "
            "of the concordant profile (BC) by odds and rate ratios. These are crude, but for a second odds ratio "
            f"stratified by medicines (Mantel–Haenszel). Standard errors came from {self.draws:,} bootstrap resamples "
            "of people, and p-values were corrected by Benjamini and Hochberg's method."
            + f" Ratios were also stratified by {by}, and pooled with random effects (REML) where every level gave one."
            * bool(by)
        )
        circular = [
            "Conditions that the biomarkers define, such as hypertension, go with the profiles by construction."
        ]
        rest = Findings("", circular * bool(odds), methods, tables={"shares": table})
        whole = joined("Disease in the profiles", [*found, rest, subjects.counted()], 12, "profile_risks/")
        return _by_level(whole, table.frame, self.by) if self.by else whole

    def _odds(self, part: Part, diseases: pd.DataFrame) -> Iterator[Row]:
        medicines = part.flags(self.medicines)
        pattern = medicines.fillna(0) @ 2.0 ** np.arange(medicines.shape[1])
        pattern = pattern.where(pattern.isin(pattern.value_counts().index[:MEDICINE_PATTERNS]), -1).to_numpy()
        for name, has in pd.concat([diseases, medicines, _syndrome(part)], axis=1).items():
            known, forms = has.notna().to_numpy(), _adjustments(part)
            if len(medicines.columns) and name not in medicines:
                forms["for medicines"] = pattern
            for adjusted, strata in forms.items():
                for row in self._ratios(part, known, has.to_numpy(), 1 - has.to_numpy(), strata):
                    prevalence = row.pop("cases") / max(row["n"], 1)
                    yield part.place | {"condition": name, "adjusted": adjusted} | row | {"prevalence": prevalence}

    def _rates(self, part: Part, outcome: FollowUp) -> Iterator[Row]:
        table = outcome.table
        for years in self.horizons_years:
            event, time = (table["event"] & (table["time"] <= years)).to_numpy(float), table["time"].clip(upper=years)
            at_risk = (table["excluded"] == "").to_numpy()
            for adjusted, strata in _adjustments(part).items():
                place = part.place | {"condition": f"{outcome.label}, {years:g} years", "adjusted": adjusted}
                for row in self._ratios(part, at_risk, event, time.to_numpy(), strata):
                    years_at_risk = max(part.p[row["profile"]][at_risk] @ time[at_risk], 1e-9)
                    rate = 1000 * row.pop("cases") / years_at_risk
                    yield place | row | {"per_1000_years": rate}

    def _ratios(
        self, part: Part, rows: np.ndarray, cases: np.ndarray, against: np.ndarray, strata: np.ndarray
    ) -> Iterator[Row]:
        if cases[rows].sum() < SMALLEST_COUNT:
            return
        p, units = part.p.to_numpy()[rows], part.subjects.units[rows]
        effects, errors = log_ratios(p, cases[rows], against[rows], strata[rows], units, self.draws, self.seed)
        counts = cases[rows] @ p
        for k, name in enumerate(part.p):
            enough = k and min(counts[0], counts[k], against[rows] @ p[:, k]) >= SMALLEST_COUNT
            yield {"profile": name, "n": round(p[:, k].sum()), "events": round(counts[k]), "cases": counts[k]} | (
                {"effect": effects[k - 1], "se": errors[k - 1]} if enough else {"effect": np.nan, "se": np.nan}
            )

    def _shares(self, part: Part, diseases: pd.DataFrame) -> Iterator[Row]:
        if part.cohort != EVERYONE:
            return
        levels, healthy = part.levels.value_counts().index, ~(diseases == 1).any(axis=1)
        member = part.levels.to_numpy()[:, None] == levels.to_numpy()
        for name, p in part.p.items():
            found = log_ratios(member, p, 1 - p, np.zeros(len(p)), part.subjects.units, self.draws, self.seed)
            for level, own, effect, se in zip(levels, member.T, *(np.r_[np.nan, one] for one in found), strict=True):
                shares = {"share": p[own].mean(), "share_if_healthy": p[own & healthy].mean()}
                usable = {"effect": effect if p[own].sum() >= SMALLEST_COUNT else np.nan, "se": se}
                yield {"sex": part.sex, "cohort": level, "profile": name, "n": round(p[own].sum()), **shares, **usable}


def _adjustments(part: Part) -> dict[str, np.ndarray]:
    cohorts = pd.factorize(part.levels)[0]
    return {"no": 0 * cohorts} | ({"for cohort": cohorts} if cohorts.any() else {})


def _by_level(findings: Findings, shares: pd.DataFrame, by: str) -> Findings:
    """Where levels were asked for, their differences are the answer."""
    tested = shares[shares["profile"] != CONCORDANT].dropna(subset="p")
    if tested.empty:
        raise Unavailable(f"Too few people of a second level of {by} are in any profile.")
    count = (benjamini_hochberg(tested["p"].to_numpy()) < FDR).sum()
    answer = (
        f"{count} of {len(tested)} profile shares differ from those of the largest level of {by} (5% false discovery "
        "rate)."
    )
    plot = Plot(
        ratio_dots(tested, "profile", "odds_ratio", "Odds ratio", "cohort", "sex"),
        "Odds of each profile against the largest level.",
    )
    return replace(findings, title=f"The profiles by {by}", answer=[answer], figures={"shares": plot}, rank=16)


def _syndrome(part: Part) -> pd.DataFrame:
    """Raised glucose, and two of pressure, lipids and obesity (WHO 1999), from the measurements alone."""
    cohort, male = part.subjects.scored.cohort, part.visits["sex"] == "male"
    try:
        found = {name: marker(cohort, name) for name in ("glucose", "triglycerides", "hdl")}
    except Unavailable:
        return pd.DataFrame()
    found |= {name: own[0] for name in ("sbp", "dbp", "bmi", "whr") if (own := as_recorded(cohort, name))}
    has = pd.DataFrame(found).loc[male.index].reindex(columns=[*{*found, "sbp", "dbp", "bmi", "whr"}])
    others = [
        (has["sbp"] >= 140) | (has["dbp"] >= 90),
        (has["triglycerides"] >= 150) | (has["hdl"] < np.where(male, 35, 39)),
        (has["bmi"] > 30) | (has["whr"] > np.where(male, 0.9, 0.85)),
    ]
    met = (has["glucose"] >= 110) & (sum(others) >= 2)
    return met.astype(float).where(has.drop(columns="whr").notna().all(axis=1)).to_frame(SYNDROME)


def _section(rows: list[Row], name: str, ratio: str, keys: list[str]) -> Findings:
    if not rows:
        return Findings("", [], "")
    table, words = as_ratios(with_pooled(pd.DataFrame(rows), keys), ratio), ratio.replace("_", " ")
    table["bh_p"] = table.groupby("cohort")["p"].transform(lambda p: benjamini_hochberg(p.to_numpy()))
    shown = table[table["cohort"] == EVERYONE].dropna(subset="p")
    shown = shown[shown["adjusted"] == "no"]
    named = [
        f"{row['condition']}, {row['sex']} {row['profile']}, {with_interval(row, ratio)}"
        for row in shown[shown["bh_p"] < FDR].nsmallest(NAMED, "p").to_dict("records")
    ]
    count, pooled = (shown["bh_p"] < FDR).sum(), f" Rows for {POOLED} combine the cohorts." * ("tau2" in table)
    answer = f"{count} of {len(shown)} crude {words}s differ from 1 at a 5% false discovery rate."
    caption = f"Crude {words}s against the concordant profile, with 95% intervals."
    return Findings(
        "",
        [answer + f" The clearest: {'; '.join(named)}." * bool(named)],
        "",
        {f"{name}/tests": len(shown), f"{name}/hits": count},
        {name: Table(table, f"Weighted {name} and {words}s. Under five cases there is no ratio.{pooled}")},
        {name: Plot(ratio_dots(shown, "condition", ratio, words.capitalize(), "profile", "sex"), caption)}
        if len(shown)
        else {},
    )
