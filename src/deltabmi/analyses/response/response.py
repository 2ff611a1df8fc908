"""analysis=response: how well the whole procedure tells who will lose weight, and whether that is more than chance."""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from deltabmi.analyses.response import permutations
from deltabmi.analyses.response.importance import example_tree, importance_table, uses
from deltabmi.analyses.response.measures import Measures
from deltabmi.analyses.scored import Scored, ScoredRun, listing, with_interval
from deltabmi.cohort.problems import count_problems
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.models.response.ensemble import RULES, Combination
from deltabmi.models.response.nested import HeldOut, Trial, cross_validate
from deltabmi.models.response.response import Response, learnable
from deltabmi.options import Count, Draws, Probability, Seed, Whole
from deltabmi.plots.courses import roc_curves
from deltabmi.plots.estimates import boxes, dots
from deltabmi.plots.grids import bars, null_histograms, small_curves
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.multiplicity import ALPHA
from deltabmi.stats.subgroups.separation import null_p

log = logging.getLogger(__name__)

ALL_ROWS, COMMON_ROWS = "all available rows", "rows with every block"
THRESHOLDS, DRAWN = np.arange(1, 20) / 20, 25
USEFUL, WANTED_REACH = 0.7, 0.05  # AUCs


@dataclass(frozen=True)
class ResponseAccuracy:
    repeats: Count
    permutations: Whole
    without: tuple[tuple[str, ...], ...]
    rule_out: Probability
    rule_in: Probability
    least_frequency: Probability
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        run = scored.main
        if not isinstance(model := run.model, Response):
            raise Unavailable("This analysis needs a run of model=response.")
        trial, final = model.trial(run.inputs), model.final
        if not learnable(trial):
            raise Unavailable("Fewer than 10 people respond, or fewer than 10 do not.")
        names = [source.name for source in final.sources[1:]]
        for name in {name for own in self.without for name in own} - {*names}:
            raise DeltaBMIError(f"analysis.response.without names '{name}', which is no block. {suggest(name, names)}")
        estimator, started = final if run.external else model.ensemble(self.seed, unselected=True), time.perf_counter()
        seen: list
        if run.external:
            repeats, seen = (
                [HeldOut.of(np.zeros(len(trial.y), int), [(final, final.member_scores(*final.features(trial.X)))])],
                [],
            )
        else:
            log.info(
                "Nested cross-validation, %d times, then %d shuffles of each kind", self.repeats, self.permutations
            )
            repeats, seen = cross_validate(estimator, [trial] * self.repeats, None, "Repeats", uses)
            left = (time.perf_counter() - started) * (0.6 + 2 * self.permutations / self.repeats)
            log.info("The repeats are done. The rest should take at most %.0f min.", max(1, left / 60))
        measures = Measures(trial, repeats, self.draws, self.seed)
        measures = replace(measures, widening=1) if run.external else measures
        scores = [own.ensemble() for own in repeats]
        headline, checks = measures.row(scores), self._checks(model, measures, run.external)
        parts = [
            self._verdict(model, run.inputs.visits, headline, checks, run.external),
            self._ensembles(model, measures, list(estimator.combinations)),
            self._blocks(model, measures, list(estimator.combinations), run.external),
            checks,
            self._thresholds(measures, scores),
            *([self._features(model, trial, seen)] if any(seen) else []),
            _by_diet(model, run.inputs.visits, np.mean(scores, axis=0)),
            _left_out(run, [source.name for source in final.sources if not source.rows(trial.X).any()]),
        ]
        if headline["auc_low"] <= 0.5:  # no call of such a score is worth quoting
            parts[1], parts[4] = replace(parts[1], answer=[]), replace(parts[4], answer=[])
        return joined("Who loses weight", parts, 0, "response/")

    def _verdict(self, model: Response, visits: pd.DataFrame, row: dict, checks: Findings, external: bool) -> Findings:
        people, baseline = visits["person_id"].nunique(), listing(model.facts["fixed"]) or "nothing"
        answer = [
            f"In {len(visits):,} periods of {people:,} {'new ' * external}people, "
            f"{shown_count(visits['measured'].sum())} with a response, the ensemble's AUC is "
            f"{with_interval(row, 'auc')}."
            + f" Its gain over {baseline} alone is {with_interval(row, 'gain')}."
            * bool(model.facts["fixed"])
        ]
        decisive = (self.permutations + 1) * ALPHA >= 1  # fewer shuffles cannot give a small p
        p, beyond = (checks.metrics.get(name, np.nan) if decisive else np.nan for name in ("p", "p_beyond_baseline"))
        if p > ALPHA or row["auc_low"] <= 0.5:
            answer.append(f"That cannot be told from chance{f' (permutation p = {p:.2g})' * bool(p > 0)}.")
        elif beyond > ALPHA:
            answer.append(f"It beats chance (p = {p:.2g}), but shuffled blocks do as well (p = {beyond:.2g}).")
        elif p > 0:
            answer.append(f"It beats shuffled labels (p = {p:.2g}) and shuffled blocks (p = {beyond:.2g}).")
        if row["auc_low"] <= 0.5 or people < 50:
            needed = people * ((row["auc_high"] - row["auc_low"]) / 2 / WANTED_REACH) ** 2
            undecided = f"neither a useless score nor one of AUC {USEFUL} is ruled out, and " * bool(
                row["auc_low"] <= 0.5 < USEFUL <= row["auc_high"]
            )
            answer += [
                f"Little can be concluded: {undecided}an interval of ±{WANTED_REACH} would take about "
                f"{round(needed, -1):,.0f} people."
            ] * bool(needed > 2 * people)
        design = (
            "The stored ensemble scored the new people."
            if external
            else (
                f"The whole procedure was cross-validated {self.repeats} times in {model.folds} stratified folds that "
                "kept people whole. The AUC compares rows of one fold only, and is the mean over the repeats."
            )
        )
        methods = f"{design} Intervals come from {self.draws:,} resamples of people, with the scores held fixed."
        methods += " They were widened by √2 for the variation of training." * (not external)
        return Findings("", answer, methods, {name: row[name] for name in row if name.startswith(("n", "auc", "gain"))})

    def _ensembles(self, model: Response, measures: Measures, combinations: list[Combination]) -> Findings:
        rows, sources = list[dict](), model.final.sources
        for rule in RULES:
            for c in [None, *model.confidences] if rule.startswith("confident") else [None]:
                needed = f"{c:g}" if c else "chosen on inner folds" * rule.startswith("confident")
                row = measures.row([own.ensemble(rule, c) for own in measures.repeats])
                rows.append({"rule": rule, "confidence": needed, "without": ""} | row)
        for names in [*((source.name,) for source in sources[1:] if len(sources) > 2), *self.without]:
            allowed = np.array([not {sources[k].name for k in own.sources} & {*names} for own in combinations])
            row = measures.row([own.ensemble(allowed=allowed) for own in measures.repeats])
            rows.append({"rule": RULES[0], "confidence": "", "without": ", ".join(names)} | row)
        calls = next(row for row in rows if row["rule"] == "confident mean")
        answer = "Asked for confident calls only, it nearly always abstains."
        if "auc" in calls:
            answer = (
                f"Confident calls cover {calls['coverage']:.0%} of the periods, and among those the AUC is "
                f"{with_interval(calls, 'auc')}."
            )
        caption = (
            "The ensemble by rule. Abstaining flatters the rest, so read coverage too. For votes, AUC is balanced "
            "accuracy."
        )
        metrics = {f"confident/{name}": calls.get(name, np.nan) for name in ("auc", "coverage")}
        return Findings("", [answer], "", metrics, {"ensembles": Table(pd.DataFrame(rows), caption)})

    def _blocks(self, model: Response, measures: Measures, combinations: list[Combination], external: bool) -> Findings:
        trial, final, by_rows = measures.trial, model.final, {ALL_ROWS: measures}
        common = np.all([source.rows(trial.X) for source in final.sources], axis=0)
        if not external and not common.all() and learnable(trial[common]):
            repeats = cross_validate(
                model.ensemble(self.seed, True), [trial[common]] * self.repeats, None, "Common rows"
            )[0]
            by_rows[COMMON_ROWS] = replace(measures, trial=trial[common], repeats=repeats)
        table = pd.DataFrame(
            {"rows": rows, "combination": own.name} | found.row([repeat.scores[number] for repeat in found.repeats])
            for rows, found in by_rows.items()
            for number, own in enumerate(combinations)
        )
        tables = {
            "combinations": Table(
                table, "Each forest has the baseline too. The gain is over that alone, on the same rows."
            )
        }
        shown = table.dropna(subset="auc")
        figure = Plot(
            dots(shown, "combination", "auc", "AUC", series="rows", line=0.5), "Nested AUC, with 95% intervals."
        )
        answer = []
        if not external and model.selection != "none" and len(final.members_) > 1:
            naive = pd.Series({int(key): own["auc"] for key, own in final.members_.items() if key != "0"}).sort_index()
            optimism = table.loc[naive.index, ["combination", "auc"]].assign(
                not_nested=naive, optimism=naive - table["auc"]
            )
            tables["optimism"] = Table(
                optimism, "No result: `not_nested` is what the folds that chose the features would report."
            )
            answer.append(
                "Selecting and scoring on the same folds would have overstated a forest's AUC by "
                f"{optimism['optimism'].mean():.2f} on average."
            )
        inventory = pd.DataFrame(
            {"block": s.name, "features": len(s.labels), "n": s.rows(trial.X).sum()} for s in final.sources
        )
        tables["blocks"] = Table(inventory, "Each block's columns, and the periods that have it.")
        return Findings("", answer, "", tables=tables, figures={"combinations": figure})

    def _checks(self, model: Response, measures: Measures, external: bool) -> Findings:
        if external or not self.permutations:
            return Findings("", [], "")
        observed = measures.terms([own.ensemble() for own in measures.repeats]).mean()
        nulls = permutations.null_aucs(
            model.final, measures.trial, list(measures.repeats), self.permutations, self.seed
        )
        p = {name: null_p(observed, values) for name, values in nulls.items()}
        table = pd.DataFrame(
            {"shuffled": name, "mean_auc": own.mean(), "sd": own.std(), "p": p[name]} for name, own in nulls.items()
        )
        return Findings(
            "",
            [],
            f"Each permutation check shuffled whole people {self.permutations} times, so no p is under "
            f"{1 / (self.permutations + 1):.2g}.",
            {"p": p[permutations.WHOLE], "p_beyond_baseline": p[permutations.BLOCKS]},
            {"permutations": Table(table, "Only the first two rows test the whole procedure.")},
            {
                "permutations": Plot(
                    null_histograms(nulls, observed, "AUC"), "AUCs after shuffling. The line is the true one."
                )
            },
        )

    def _thresholds(self, measures: Measures, scores: list[np.ndarray]) -> Findings:
        table = pd.DataFrame(
            measures.at(scores, at) for at in sorted({*THRESHOLDS.tolist(), self.rule_out, self.rule_in})
        )
        out, into = (table[table["threshold"] == at].iloc[0] for at in (self.rule_out, self.rule_in))
        answer = [
            f"A score {side} {row['threshold']:g} finds {row[rate]:.0%} of the {who}, with a predictive value of "
            f"{with_interval(row, value)}."
            for row, side, rate, who, value in (
                (out, "under", "specificity", "non-responders", "npv"),
                (into, "from", "sensitivity", "responders", "ppv"),
            )
            if np.isfinite(row[value])
        ]
        y, curves = np.tile(measures.trial.y, len(scores)), {}
        for name, own in {"Ensemble": scores, "Baseline": [repeat.scores[0] for repeat in measures.repeats]}.items():
            curves[name] = (*roc_curve(y, np.concatenate(own))[:2], measures.terms(own).mean())
        long = table.melt("threshold", ["sensitivity", "specificity", "ppv", "npv"]).assign(panel="The mean score")
        figures = {
            "roc": Plot(roc_curves(curves), "The held-out scores of all folds and repeats."),
            "thresholds": Plot(
                small_curves(long, "panel", "threshold", "value", "variable", ["Threshold", ""]),
                "Predictive values hold at this trial's rate of response.",
            ),
        }
        return Findings(
            "",
            answer,
            "",
            tables={"thresholds": Table(table, "Calling a response from each mean score.")},
            figures=figures,
        )

    def _features(self, model: Response, trial: Trial, seen: list) -> Findings:
        table = importance_table(seen, model.final, trial)
        often = table[table["frequency"] >= self.least_frequency][:DRAWN].set_index("feature")
        tables = {
            "features": Table(
                table,
                "How often its block's forest chose each feature, its share of the impurity decrease, and the "
                "held-out AUC "
                "lost by shuffling it. The tests use each person's first period, and are flattered by the selection.",
            ),
            "example_tree": Table(example_tree(model.final), "The leaves of one tree. Analytes are in SDs."),
        }
        figures = {}
        if len(often):
            figures["selection"] = Plot(
                bars(often["frequency"], "Share of forests"),
                f"Features chosen by {self.least_frequency:.0%} of their block's forests or more. A block of "
                "noise has its favourites too.",
            )
            figures["importance"] = Plot(
                bars(often["auc_drop"], "Held-out AUC lost"), "The same features, each shuffled in the held-out rows."
            )
        return Findings("", [], "", tables=tables, figures=figures)


def _left_out(run: ScoredRun, absent: list[str]) -> Findings:
    problems = run.inputs.left_out
    reasons = problems.loc[problems["table"] == "visits", "reason"].str.removeprefix("left out: ").value_counts()
    counted = listing([f"{shown_count(n)} ({why})" for why, n in reasons.items()])
    answer = [f"Visits left out: {counted}."] * bool(counted)
    answer += [f"Nobody here has {listing(absent)}, so the forests that need that scored no one."] * bool(absent)
    return Findings("", answer, "", tables={"left_out": Table(count_problems(problems), "Rows and features left out.")})


def _by_diet(model: Response, visits: pd.DataFrame, scores: np.ndarray) -> Findings:
    diets = (
        visits[model.facts["diet"]].map(dict(enumerate(model.facts["diets"]))) if model.facts["diet"] else "everyone"
    )
    rows = visits.assign(diet=diets, change=100 * visits["change"], score=scores)
    rows["class"] = np.where(rows["measured"] == 1, "responders", "non-responders")
    table = rows.groupby(["diet", "class"]).agg(
        n=("change", "size"), change_percent=("change", "mean"), score=("score", "mean")
    )
    changes = {name: own["change"].to_numpy() for name, own in rows.groupby("diet")}
    by_class = {f"{diet}: {name}": own["score"].to_numpy() for (diet, name), own in rows.groupby(["diet", "class"])}
    spread = "Median, quartiles, and the 5th and 95th percentiles, of groups of 20 or more."
    figures = {"weight_change": Plot(boxes({"": changes}, "Weight change (%)"), spread)}
    if max(map(len, by_class.values())) >= 20:
        figures["scores"] = Plot(boxes({"": by_class}, "Mean held-out score", paired=True), spread)
    return Findings(
        "", [], "", tables={"diets": Table(table.reset_index(), "Periods by diet and response.")}, figures=figures
    )
