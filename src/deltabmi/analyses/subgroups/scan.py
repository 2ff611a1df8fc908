"""analysis=subgroup_scan: the disease scan for each of a model's groupings, crude and adjusted, with recall."""

from dataclasses import dataclass, replace

import pandas as pd

from deltabmi.analyses.scans.phewas import Phewas
from deltabmi.analyses.scored import Scored
from deltabmi.analyses.subgroups.description import subgroup_model
from deltabmi.errors import Unavailable
from deltabmi.plots.estimates import ratio_dots
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.multiplicity import FDR

DRAWN = 20


@dataclass(frozen=True)
class SubgroupScan(Phewas):
    def run(self, scored: Scored) -> Findings:
        if not (groupings := subgroup_model(scored).groupings):
            raise Unavailable("There are no subgroups to scan for diseases.")
        parts = [self._of(scored, name) for name in groupings]
        return joined(
            "Diseases of the subgroups", [parts[0], *(replace(p, methods="") for p in parts[1:])], 12, "subgroup_scan/"
        )

    def _of(self, scored: Scored, name: str) -> Findings:
        own, ratio = replace(self, exposure=name), "hr" if self.model == "cox" else "odds_ratio"
        found, crude = (Phewas.run(scan, scored) for scan in (own, replace(own, adjust=(), covariates=())))
        unadjusted = (
            crude.tables["diseases"].frame.set_index(["disease", "term"]).filter(like=ratio).add_prefix("crude_")
        )
        table: pd.DataFrame = found.tables["diseases"].frame.join(unadjusted, on=["disease", "term"])
        clear = table[table["bh_p"] < FDR]
        harmful, protective = (
            clear[clear[f"{ratio}_low"] > 1].sort_values(ratio, ascending=False),
            clear[clear[f"{ratio}_high"] < 1],
        )
        counts = {
            "harmful": len(harmful),
            "protective": len(protective),
            "mostly_inside": int((harmful["recall"] > 0.5).sum()),
        }
        figures = {f"manhattan_{name}": found.figures["manhattan"]}
        if len(harmful):
            top = harmful[:DRAWN]
            top = top.assign(label=top["name"].str[:22] + top["recall"].map(" (recall {:.0%})".format))
            figures[f"forest_{name}"] = Plot(
                ratio_dots(top, "label", ratio, "Adjusted ratio", "term"),
                f"The largest ratios of {name}. Recall is the group's share of the cases; compare it with its "
                "share of people.",
            )
        answer = (
            f"For {name}, of {table['disease'].nunique():,} diseases at a 5% false discovery rate, "
            f"{counts['harmful']} associations are harmful and {counts['protective']} protective; in "
            f"{counts['mostly_inside']}, the group holds over half of the cases."
        )
        tables = {
            f"diseases_{name}": Table(table, f"Every disease by {name}, adjusted and crude."),
            f"flow_{name}": found.tables["flow"],
        }
        return Findings("", [answer], found.methods, {f"{name}/{key}": n for key, n in counts.items()}, tables, figures)
