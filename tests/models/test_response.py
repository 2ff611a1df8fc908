from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import deltabmi
from deltabmi.analyses.response.measures import Measures
from deltabmi.analyses.response.permutations import shuffled_rows
from deltabmi.cohort.genotypes import Genotypes
from deltabmi.cohort.variants import allele_counts, read_score
from deltabmi.models.response.ensemble import RULES, combine
from deltabmi.models.response.features import MealFeatures, SnpFlags, TaxaFilter
from deltabmi.models.response.nested import HeldOut, Trial
from deltabmi.models.response.selection import stratified_folds
from deltabmi.stats.forest import Forest, Sorted, importances
from tests.helpers import QUIET, analysed, cohort_from, folder_data, metrics_of, step_table, train_on

QUICK = ["model.trees=15", "model.prefilter=5", "model.folds=3"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def trial_in(folder, rng, people=100, signal=0.0, **columns):
    """A person's two periods are alike, so splitting them would leak."""
    person, n = np.arange(2 * people) // 2, 2 * people
    x = rng.normal(size=(people, 80))[person] + 0.1 * rng.normal(size=(n, 80))
    change = signal * x[:, 0] + rng.normal(size=people)[person]
    visits = pd.DataFrame({"visit_id": range(n), "person_id": person, "diet": rng.choice(["A", "b "], n)})
    visits = visits.assign(weight_before=80, weight_after=(80 + change).round(2), **columns)
    return cohort_from(folder, visits=visits, blocks__urine=pd.DataFrame(x).add_prefix("u").assign(visit_id=range(n)))


@pytest.mark.parametrize("min_leaf", [3, 8])
def test_a_tree_is_scikit_learns(rng, min_leaf):
    x = rng.normal(size=(400, 6)).round(2).astype(np.float32)
    y, forest = rng.random(400) < 1 / (1 + np.exp(-2 * x[:, 0] * x[:, 1] - x[:, 2])), Forest(1, 0.01, 0.025, min_leaf)
    bags, data = forest.bags(np.ones(400, bool), rng), Sorted(x, y)
    nodes, drawn = forest.grow(data, np.arange(6), bags), np.flatnonzero(bags[0])
    tree = DecisionTreeClassifier(min_impurity_decrease=0.01, min_samples_split=0.025, min_samples_leaf=min_leaf)
    tree.fit(x, y, sample_weight=bags[0])
    assert len(nodes) == tree.tree_.node_count > 5
    np.testing.assert_allclose(forest.predict(nodes, data.x, drawn), tree.predict_proba(x[drawn])[:, 1])
    np.testing.assert_allclose(importances(nodes, np.arange(6)), tree.feature_importances_, atol=1e-9)


def test_folds_and_shuffles_keep_people_whole(rng):
    units = np.r_[np.arange(60).repeat(2), 60:80]
    y = (rng.random(140) < 0.3).astype(int)
    folds, rows = stratified_folds(y, units, 5, rng), shuffled_rows(units, rng)
    assert pd.DataFrame({"fold": folds, "donor": units[rows]}).groupby(units).nunique().eq(1).all(axis=None)
    assert np.ptp(np.bincount(folds, y)) <= 3
    assert sorted(rows) == list(range(140)) != list(rows)


def test_the_four_rules_and_abstention():
    scores = np.array([[0.9, 0.6, 0.1, np.nan], [0.4, 0.4, 0.8, np.nan], [0.45, np.nan, 0.2, np.nan]])
    expected = [[0.5833, 0.5, 0.3667], [0, 1, 0], [0.9, np.nan, 0.3667], [1, np.nan, 0]]
    for rule, own in zip(RULES, expected, strict=True):
        np.testing.assert_allclose(combine(scores, rule, 0.75), [*own, np.nan], atol=1e-4)


def test_measures_are_scikit_learns(rng):
    y, folds = rng.integers(2, size=300), np.arange(300) % 3
    scores = (0.3 * y + 0.7 * rng.random((2, 300))).round(2)
    row = Measures(Trial(y, y, np.arange(300)), [HeldOut(folds * 0, scores, y, y)], 500, 0, 1).row([scores[1]])
    areas = [roc_auc_score(y, own) for own in scores]
    assert (row["auc"], row["gain"]) == pytest.approx((areas[1], areas[1] - areas[0]))
    assert row["mcc"] == pytest.approx(matthews_corrcoef(y, scores[1] >= 0.5))
    drawn = [roc_auc_score(y[rows], scores[1, rows]) for rows in rng.integers(300, size=(300, 300))]
    assert [row["auc_low"], row["auc_high"]] == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=0.015)


def test_meal_features_of_a_line_a_level_and_gaps():
    line = np.array([0.0, 30, 60, 120, 180])
    x = np.array([line, np.full(5, 45.0), np.where(line == 60, np.nan, line), np.where(line < 60, np.nan, line)])
    found = MealFeatures(tuple(f"glucose_{minute:g}" for minute in line)).fit(x[:2]).transform(x)
    np.testing.assert_allclose(found[0, :4], [180**2 / 2, 180 / x[:2].std() / 5, 10, 0])
    np.testing.assert_allclose(found[1], [45 * 180, 0, 10, 0, 50, 0])
    np.testing.assert_allclose(found[2], found[0])
    assert np.isnan(found[3]).all()


def test_rare_taxa_and_bad_or_linked_snps_are_filtered(rng):
    counts = np.column_stack([rng.integers(50, 90, (12, 2)), np.ones(12), 9 * (np.arange(12) < 8)])
    taxa = TaxaFilter().fit(counts, groups=np.arange(12) // 2)
    np.testing.assert_allclose(taxa.transform(counts)[-1], counts[-1, :2] / counts[-1, :2].sum())
    np.testing.assert_allclose(taxa.transform(counts / 1000), taxa.transform(counts), atol=0.01)
    snps = rng.binomial(2, [0.3, 0.3, 0.8, 0.001, 0.5, 0.4], (400, 6)).astype(float)
    snps[:, 1], snps[:, 4], snps[:20, 5] = snps[:, 0], 1, np.nan
    flags = SnpFlags().fit(snps)
    assert list(flags.kept_) == [0, 2]
    np.testing.assert_array_equal(flags.transform(snps)[:, 2:], np.column_stack([snps[:, 2] > 0, snps[:, 2] < 2]))


def test_a_catalog_score_is_matched_by_allele_and_strand(tmp_path):
    properties = {
        "iid": ["a", "b"],
        "sid": [f"rs{n}" for n in range(5)],
        "chromosome": ["1"] * 5,
        "bp_position": range(1, 6),
    }
    properties |= {"allele_1": ["A"] * 5, "allele_2": ["G", "G", "G", "T", "G"]}
    to_bed(tmp_path / "g.bed", np.array([[2.0] * 5, [np.nan, 1, 1, 1, 1]]), properties)
    rows = ["rs0\t1\t9\tA\tG", "\t1\t2\tG\tA", "rs2\t1\t3\tT\tC", "rs3\t1\t4\tA\tT", "rs4\t1\t5\tA\tC"]
    header = "###PGS CATALOG SCORING FILE - see, for details\n" + "#key=value\n" * 22
    header += "rsID\tchr_name\tchr_position\teffect_allele\tother_allele\teffect_weight\n"
    (tmp_path / "PGS1.txt").write_text(header + "".join(f"{row}\t0.5\n" for row in rows))
    counts = allele_counts(
        Genotypes.open([tmp_path / "g"]), read_score(tmp_path / "PGS1.txt"), False, pd.Series(["a", "b", "c"])
    )
    np.testing.assert_array_equal(counts, [[2, 0, 2, np.nan, np.nan], [np.nan, 1, 1, np.nan, np.nan], [np.nan] * 5])


def test_the_recipe_finds_the_planted_predictors_and_scores_from_any_blocks(simulated, tmp_path):
    options = [f"steps.response.{o}" for o in (*QUICK, "model.genes=[SIM3E]")]
    options += ["steps.response.model.blocks=[metabolites,microbiome,meal_test,snps,risk_scores]"]
    options += ["steps.response.model.most_added=2"]
    options += [f"steps.accuracy.analysis.response.{o}" for o in ("repeats=2", "permutations=19", "draws=200")]
    deltabmi.run("study", "recipe=weight_loss_response", *folder_data(simulated), f"out={tmp_path}", *QUIET, *options)
    metrics = metrics_of(tmp_path / "accuracy")
    assert metrics["response/gain_low"] > 0
    assert metrics["response/p"] == metrics["response/p_beyond_baseline"] == 0.05
    assert step_table(tmp_path, "accuracy", "features").nlargest(1, "auc_drop").feature.item() == "met_020"
    assert step_table(tmp_path, "accuracy", "permutations").mean_auc[0] == pytest.approx(0.5, abs=0.04)

    model, cohort = deltabmi.load(tmp_path / "response"), deltabmi.load_cohort(simulated)
    table = cohort.blocks["metabolites"].features.iloc[[0, 0]].assign(diet="Refined", age=50, sex="f", bmi=27)
    low, high = model.predict(table.assign(met_020=[2, 25])).itertuples()
    assert (low.call, high.call) == ("non-responder", "responder")
    bare = model.predict(pd.DataFrame({"diet": ["low_gluten", "fasting"]}))
    assert (bare.members[0], bare.problem[1]) == (0, "no diet that the model knows")
    assert model.predict(pd.DataFrame({"diet": ["fasting"]})).probability.isna().all()


@pytest.mark.parametrize("selection", ["forward", "exhaustive"])
def test_noise_scores_a_half_though_the_selection_claims_more(rng, tmp_path, selection):
    aucs, claimed = [], []
    for seed in range(4):
        cohort = trial_in(tmp_path / str(seed), rng)
        run = train_on(
            tmp_path / str(seed), tmp_path / f"run{seed}", "model=response", f"model.selection={selection}", *QUICK
        )
        aucs.append(
            run.scores()
            .groupby("fold")
            .apply(lambda own: roc_auc_score(own.measured, own.probability), include_groups=False)
            .mean()
        )
        claimed.append(run.model().final.members_["1"]["auc"])
    assert np.mean(aucs) < 0.57 < 0.62 < np.mean(claimed)
    found = analysed("response", cohort, {"": run.path}, repeats=2, permutations=0)
    assert "cannot be told from chance" in found.answer[1]


def test_the_reported_auc_holds_in_the_next_trial(rng, tmp_path):
    first = trial_in(tmp_path / "first", rng, 200, 1.2)
    run, later = (
        train_on(tmp_path / "first", tmp_path / "run", "model=response", *QUICK),
        trial_in(tmp_path / "next", rng, 800, 1.2),
    )
    later = replace(later, visits=later.visits.assign(person_id="n" + later.visits.person_id))
    own, fresh = (analysed("response", c, {"": run.path}, repeats=2, permutations=0).metrics for c in (first, later))
    assert fresh["response/n"] == 1600
    assert 0.7 < own["response/auc_low"] < fresh["response/auc"] < own["response/auc_high"]


def test_another_runs_delta_is_a_block(blood, lasso, tmp_path):
    run = train_on(blood, tmp_path, "model=response", f"+with.blood={lasso}", "model.blocks=[blood]", *QUICK)
    assert "blood.delta" in run.model().panel.keys


def test_the_future_is_kept_out(rng, tmp_path):
    visits = trial_in(tmp_path, rng, date="2020-03-01").visits
    late = visits[["visit_id"]].assign(date="2020-03-20", later=rng.random(200))
    people = visits.drop_duplicates("person_id")[["person_id"]]
    twice = pd.concat([people.assign(date="2020-02-10", a=rng.random(100)), people.assign(date="2020-03-03", a=9)])
    cohort_from(tmp_path, blocks__late=late, blocks__twice=twice)
    assert train_on(tmp_path, tmp_path / "run", "model=response", *QUICK).model().panel.blocks == ["twice", "urine"]
    for copy in (2.2 * (80 - visits.weight_after), 1 * (visits.weight_after < 80)):
        cohort_from(tmp_path, blocks__clinic=visits[["visit_id"]].assign(lost=copy))
        with pytest.raises(deltabmi.DeltaBMIError, match="'lost' restates"):
            train_on(tmp_path, tmp_path / "leak", "model=response")
    with pytest.raises(deltabmi.DeltaBMIError, match="10 people who respond"):
        train_on(tmp_path, tmp_path / "none", "model=response", "model.blocks=[urine]", "model.loss=0.2")
