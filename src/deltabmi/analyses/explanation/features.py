"""The table that is explained: the VAE's factors and the heart rate, beside the network's scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import Scored, ScoredRun
from deltabmi.cohort.ecg_block import measurement_table, with_unbroken_axes
from deltabmi.cohort.names import MEASUREMENT_NAMES
from deltabmi.cohort.splits import SPLIT_OF_FOLD, hashed_folds
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.models.ecg.vae import RATE, BeatVae

VAE = "vae"
MIN_PEOPLE = {"train": 30, "val": 5, "test": 10}
RESPLIT_SEED = -1  # no cohort's own, whose training people may be exactly those left out


@dataclass(frozen=True)
class Features:
    vae: BeatVae
    run: ScoredRun
    visits: pd.DataFrame  # those that both models read

    @property
    def names(self) -> list[str]:
        return [*self.vae.active, RATE]

    def split(self, name: str) -> pd.DataFrame:
        return self.visits[self.visits["split"] == name]


def features_of(scored: Scored) -> Features:
    run = scored.runs.get(VAE)
    if run is None or not isinstance(run.model, BeatVae):
        raise DeltaBMIError("An explanation needs a trained model=vae: `deltabmi explain run=RUN vae=VAE_RUN`.")
    if "predicted" not in scored.main.scores:
        raise DeltaBMIError("run= must be a model that predicts a target, such as model=resnet; the VAE goes in vae=.")
    known = run.inputs.visits[["visit_id", "person_id", "unit", "split", "cache_row"]]
    visits = known.merge(run.scores[["visit_id", *run.model.columns]])
    visits = visits.merge(scored.main.scores[["visit_id", "predicted", "delta"]])
    if scored.main.external:
        visits["split"] = hashed_folds(visits["unit"], RESPLIT_SEED).map(SPLIT_OF_FOLD)
    features = Features(run.model, run, visits)
    if any(features.split(split)["person_id"].nunique() < needed for split, needed in MIN_PEOPLE.items()):
        needs = ", ".join(f"{needed} {split}" for split, needed in MIN_PEOPLE.items())
        raise Unavailable(f"An explanation needs more people with both a prediction and a median beat: {needs}.")
    return features


def in_sds(vae: BeatVae, values: pd.DataFrame) -> pd.DataFrame:
    """Each feature in the steps of a traversal: SDs of the training people."""
    return values / [np.ptp(vae.value_at(name, np.array([-0.5, 0.5]))) for name in values]


def label_of(feature: str) -> str:
    return "Heart rate" if feature == RATE else feature.replace("_", " ").capitalize()


def measurements_of(
    scored: Scored, features: Features, people: pd.DataFrame, block: str | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The people's ECG measurements under printable names, and the units of those whose unit is known."""
    blocks = scored.cohort.blocks
    if block is None:
        table = measurement_table(features.run.inputs.data, people["cache_row"].to_numpy())
        table = table.drop(columns="qtc_fridericia_ms")
    elif block not in blocks:
        raise DeltaBMIError(f"The cohort has no block '{block}' of ECG measurements. {suggest(block, blocks)}")
    else:
        table = with_unbroken_axes(blocks[block].features.reindex(people["visit_id"]).select_dtypes("number"))
    names = {name: MEASUREMENT_NAMES.get(name, (name, "")) for name in table}
    return table.set_axis([label for label, _ in names.values()], axis=1).set_axis(people.index), dict(names.values())
