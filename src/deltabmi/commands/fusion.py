"""+with.NAME=RUN in training: other runs' scores as blocks of the cohort."""

from collections.abc import Mapping

import pandas as pd

from deltabmi.analyses.scored import ScoredRun
from deltabmi.cohort.cohort import Cohort
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.scoring import score_runs
from deltabmi.errors import DeltaBMIError
from deltabmi.models.base import Model
from deltabmi.runs.folder import Run


def borrow(bases: Mapping[str, Run], cohort: Cohort, model: Model, config: Config) -> dict[str, ScoredRun]:
    if (bases or config["panel"]) and not model.reads_tables:
        raise DeltaBMIError("with.NAME and panel are for models that read tables, such as model=lasso.")
    blocks = config["model"].get("blocks")
    for name in bases:
        if name in cohort.blocks or not name.isidentifier():
            raise DeltaBMIError(f"with.{name} needs another name: a plain word that is none of the cohort's blocks.")
        if blocks and name not in blocks and not config["target"].startswith(f"{name}."):
            raise DeltaBMIError(f"model.blocks leaves out '{name}', so with.{name} would do nothing. Add it there.")
    return score_runs(bases, cohort, building.cache_of(config), building.trainer_of(config))


def inherited_inputs(bases: Mapping[str, ScoredRun], model: Model, target: str) -> list[str]:
    """What the base models read. A prediction carries its inputs, so none of them may restate the target."""
    if not bases:
        return []
    from deltabmi.models.response.response import Response
    from deltabmi.models.subgroups.profiles import Profiles
    from deltabmi.models.tabular.body import restatements
    from deltabmi.models.tabular.head import Head

    names: list[str] = []
    for name, base in bases.items():
        if isinstance(base.model, Response) and isinstance(model, Response):
            raise DeltaBMIError(f"with.{name} learned from the same responses, so its scores would leak them.")
        if isinstance(base.model, Profiles) and isinstance(model, Head):
            raise DeltaBMIError(f"with.{name} holds profiles, which are worked out from BMI. They cannot predict it.")
        if isinstance(base.model, Head) and isinstance(model, Head):
            visits, own = base.inputs.visits, base.model.all_inputs
            features: pd.DataFrame = base.inputs.data.frame(visits)
            features = features.reindex(columns=list(dict.fromkeys([*features, *own])))
            features = features.drop(columns=[*base.model.allow, *model.allow], errors="ignore")
            for feature, why in restatements(features, visits.drop(columns="measured"), target).items():
                raise DeltaBMIError(f"with.{name} reads '{feature}', which {why}. Train that model without it.")
            names += own
    return names
