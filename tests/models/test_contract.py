"""What every config in configs/model must do."""

import pandas as pd
import pytest

import deltabmi
from deltabmi.commands import building
from deltabmi.commands.catalogue import choices
from deltabmi.commands.compose import Composer
from deltabmi.commands.sweeps.space import Interval, Space
from tests.helpers import train_on

# A model takes those that it has.
QUICK = {"epochs": 1, "members": 1, "passes": 1, "width": 0.06, "windows": 1, "trees": 10, "max_trees": 10}
QUICK |= {
    "penalties": 10,
    "inner_folds": 3,
    "nulls": 1,
    "resamples": 1,
    "prefilter": 2,
    "categories": 1,
    "rate": 100,
    "stem_rate": 100,
}


def space_of(name):
    return Space.of("train", [], Composer().launching([f"sweep={name}"])["sweep"], Composer())


@pytest.mark.parametrize("name", choices("model"))
def test_it_has_a_sweep_whose_every_value_is_valid(name):
    space = space_of(name)
    assert space.options["model"] == [name]
    assert space.size > 1
    values = {key: [v.low, v.high] if isinstance(v, Interval) else v for key, v in space.swept.items()}
    for number in range(max(map(len, values.values()))):
        trial = space.trial(number, {key: str(own[number % len(own)]) for key, own in values.items()})
        building.instantiate(trial.config["model"], "model.")


def test_all_models_means_all():
    assert space_of("all_models").swept == {"model": choices("model")}


@pytest.mark.parametrize("name", choices("model"))
def test_it_trains_saves_loads_and_scores(name, simulated, tmp_path):
    config = Composer().compose("train", [f"model={name}"])
    quick = [f"model.{key}={value}" for key, value in QUICK.items() if key in config["model"]]
    run = train_on(simulated, tmp_path, f"model={name}", *quick)
    model = run.model()
    inputs = model.prepare(deltabmi.load_cohort(simulated), model.target, building.cache_of(config))
    again = model.score(inputs, building.trainer_of(config))
    numbers = again.select_dtypes("number")
    pd.testing.assert_frame_equal(numbers, run.scores()[numbers.columns])
    assert run.scores()[model.columns[0]].notna().all()
    assert {model.ranked_by[0], "train/seconds"} <= run.metrics().keys()
