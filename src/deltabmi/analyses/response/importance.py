"""Which features the forests choose, and what those are worth in held-out rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu, shapiro, ttest_ind

from deltabmi.models.response.ensemble import ResponseEnsemble
from deltabmi.models.response.nested import Trial
from deltabmi.stats.forest import FEATURE, LEAF, LEFT, ROWS, SHARE, THRESHOLD, importances, pair_wins

SHUFFLES, FEWEST, MOST_FEATURES = 3, 8, 200


def uses(fitted: ResponseEnsemble, x: np.ndarray, owners: np.ndarray, y: np.ndarray) -> list[dict[str, object]]:
    """For the forest of each single block: a row without a feature, which counts it, and one for each that it chose."""
    names, scores, rng = fitted.feature_names(), fitted.member_scores(x, owners), np.random.default_rng(fitted.seed)
    found = list[dict[str, object]]()
    for key, member in fitted.members_.items():
        combination, rows = fitted.combinations[int(key)], np.flatnonzero(np.isfinite(scores[int(key)]))
        if not combination.selected or len(combination.sources) != 1:
            continue
        found.append({"block": combination.name, "feature": None, "pool": (owners == combination.sources[0]).sum()})
        by_feature, labels = np.ascontiguousarray(x.T), y[rows].astype(float)
        wins, pairs = pair_wins(labels, scores[int(key), rows])
        shares = pd.Series(importances(member["nodes"], member["columns"]), member["columns"])
        for column, share in shares[owners[shares.index] > 0].nlargest(MOST_FEATURES).items():
            shuffled = []
            for _ in range(SHUFFLES):
                by_feature[column, rows] = x[rng.permutation(rows), column]
                shuffled.append(pair_wins(labels, fitted.forest.predict(member["nodes"], by_feature, rows))[0])
            by_feature[column] = x[:, column]
            drop = (wins - np.mean(shuffled)) / pairs if pairs else 0.0
            found.append({"block": combination.name, "feature": names[column], "impurity": share, "auc_drop": drop})
    return found


def importance_table(seen: list[list[dict[str, object]]], final: ResponseEnsemble, trial: Trial) -> pd.DataFrame:
    rows = pd.DataFrame([row for own in seen for row in own]).reindex(
        columns=["block", "feature", "pool", "impurity", "auc_drop"]
    )
    forests = rows[rows["feature"].isna()].groupby("block")["pool"].agg(["size", "mean"])
    table = rows.assign(frequency=1.0).groupby(["block", "feature"])[["frequency", "impurity", "auc_drop"]].sum()
    table = table.div(forests["size"], axis=0, level="block").reset_index()
    table["impurity_if_equal"] = 1 / table["block"].map(forests["mean"])
    x, owners = final.features(trial.X)
    first = np.unique(trial.units, return_index=True)[1]
    columns = {
        (final.sources[owner].name, name): at
        for at, (owner, name) in enumerate(zip(owners, final.feature_names(), strict=True))
    }
    places = zip(table["block"], table["feature"], strict=True)
    tests = [_compared(x[first, columns[place]], trial.y[first]) if place in columns else {} for place in places]
    return table.join(pd.DataFrame(tests)).sort_values(["frequency", "auc_drop"], ascending=False, ignore_index=True)


def example_tree(final: ResponseEnsemble) -> pd.DataFrame:
    """The first tree of the forest with the best inner AUC."""
    nodes, names = max(final.members_.values(), key=lambda member: member["auc"])["nodes"], final.feature_names()

    def leaves(node: int, path: tuple[str, ...]) -> Iterator[dict[str, object]]:
        feature, cut, left = int(nodes[node, FEATURE]), nodes[node, THRESHOLD], int(nodes[node, LEFT])
        if feature == LEAF:
            yield {
                "rule": " and ".join(path) or "everyone",
                "n": int(nodes[node, ROWS]),
                "responding": nodes[node, SHARE],
            }
            return
        yield from leaves(left, (*path, f"{names[feature]} ≤ {cut:.2g}"))
        yield from leaves(left + 1, (*path, f"{names[feature]} > {cut:.2g}"))

    return pd.DataFrame(leaves(0, ()))


def _compared(values: np.ndarray, y: np.ndarray) -> dict[str, object]:
    sides = [values[(y == label) & np.isfinite(values)] for label in (1, 0)]
    if min(map(len, sides)) < FEWEST or not np.ptp(np.concatenate(sides)):
        return {}
    normal = all(np.ptp(side) and shapiro(side[:5000]).pvalue > 0.05 for side in sides)
    p = (ttest_ind(*sides, equal_var=False) if normal else mannwhitneyu(*sides)).pvalue
    return {
        "in_responders": "higher" if sides[0].mean() > sides[1].mean() else "lower",
        "test": "t" if normal else "Mann–Whitney",
        "p": p,
    }
