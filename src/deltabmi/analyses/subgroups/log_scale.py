"""analysis=log_scale: do the profiles remain once skewed biomarkers are logged?"""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from deltabmi.analyses.scored import Scored
from deltabmi.errors import Unavailable
from deltabmi.models.base import Job, Trainer
from deltabmi.models.subgroups.profiles import Profiles
from deltabmi.options import Seed
from deltabmi.runs.findings import Findings, Table


@dataclass(frozen=True)
class LogScale:
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        run = scored.main
        if not isinstance(run.model, Profiles) or run.model.parameters or run.external:
            raise Unavailable("This analysis needs a run of model=profiles that was fitted to this cohort.")
        other, trainer = replace(run.model, log=not run.model.log), Trainer("cpu", "float32", None, None)
        inputs = other.inputs_of(scored.cohort)
        other.fit(inputs, "", Job(self.seed, trainer, Path()))
        both = run.scores.merge(other.score(inputs, trainer), on="visit_id").drop_duplicates("person_id_x")
        counts = both.groupby(["profile_x", "profile_y"]).size().rename_axis(["profile", "on_other_scale"])
        scale = "as logarithms" if other.log else "in their own units"
        tests, caption = other.tables()["communities"]
        return Findings(
            f"Profiles with the biomarkers {scale}",
            [f"With the biomarkers {scale}: {other.summarise({})}"],
            f"The search for profiles was repeated with the biomarkers {scale}.",
            {"log_scale/subgroups": other.facts["subgroups"]},
            {
                "communities": Table(tests, caption),
                "moves": Table(pd.DataFrame(counts.reset_index(name="n")), "Who goes where."),
            },
            rank=8,
        )
