import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import deltabmi
from tests.helpers import QUIET, folder_data, study_options

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["DELTABMI_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if "DELTABMI_TEST_DATA" not in os.environ:
        pytest.skip("DELTABMI_TEST_DATA is not set")
    return Path(os.environ["DELTABMI_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A simulated cohort folder with a strong planted effect. Do not change it."""
    out = tmp_path_factory.mktemp("Données (secret-folder)") / "cohort"
    return deltabmi.run("simulate", f"out={out}", "people=900", "rate=125", "effect=0.7")


@pytest.fixture(scope="session")
def study(simulated, tmp_path_factory):
    """A finished study of that cohort, logged to W&B offline. Do not change it."""
    out = tmp_path_factory.mktemp("secret-results") / "study"
    deltabmi.run("study", *study_options(simulated, out))
    return out


@pytest.fixture(scope="session")
def blood(tmp_path_factory):
    """A simulated cohort without ECGs. Do not change it."""
    return deltabmi.run("simulate", f"out={tmp_path_factory.mktemp('blood')}/cohort", "people=700", "ecgs=false")


@pytest.fixture(scope="session")
def lasso(blood, tmp_path_factory):
    """A LASSO on that cohort's metabolites. Do not change it."""
    out = tmp_path_factory.mktemp("lasso") / "run"
    deltabmi.run("train", "model=lasso", "model.blocks=[metabolites]", *folder_data(blood), f"out={out}", *QUIET)
    return out


@pytest.fixture
def trained(study, tmp_path):
    """A moved copy of the study's model folder, free to change."""
    return shutil.copytree(study / "resnet", tmp_path / "moved")
