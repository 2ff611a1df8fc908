import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import deltabmi
from deltabmi.commands.catalogue import collect_rarely
from deltabmi.plots import style
from tests.helpers import QUIET, folder_data, study_options

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory, worker_id):
    """A folder that all workers share, with their cache."""
    home = tmp_path_factory.getbasetemp()
    home = home if worker_id == "master" else home.parent
    os.environ["DELTABMI_CACHE"] = str(home / "cache")
    style.DPI, style.STYLE["figure.constrained_layout.use"] = 50, False  # nobody looks at these figures
    collect_rarely()
    return home


@pytest.fixture(scope="session")
def real_data():
    if "DELTABMI_TEST_DATA" not in os.environ:
        pytest.skip("DELTABMI_TEST_DATA is not set")
    return Path(os.environ["DELTABMI_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def once(home):
    """Runs a command into a named folder, once for all workers. Tests must not change what it wrote."""

    def made(name, command, *options):
        out = home / name
        with FileLock(f"{out}.lock"):
            if not (done := Path(f"{out}.done")).exists():
                deltabmi.run(command, *options, f"out={out}")
                done.touch()
        return out

    return made


@pytest.fixture(scope="session")
def simulated(once):
    """A simulated cohort folder with a strong planted effect."""
    return once("Données (secret-folder)/cohort", "simulate", "people=900", "rate=125", "effect=0.7")


@pytest.fixture(scope="session")
def study(simulated, once):
    """A finished study of that cohort, logged to W&B offline."""
    return once("secret-results/study", "study", *study_options(simulated))


@pytest.fixture(scope="session")
def blood(once):
    """A simulated cohort without ECGs."""
    return once("blood/cohort", "simulate", "people=700", "ecgs=false")


@pytest.fixture(scope="session")
def lasso(blood, once):
    """A LASSO on that cohort's metabolites."""
    return once("lasso/run", "train", "model=lasso", "model.blocks=[metabolites]", *folder_data(blood), *QUIET)


@pytest.fixture
def trained(study, tmp_path):
    """A moved copy of the study's model folder, free to change."""
    return shutil.copytree(study / "resnet", tmp_path / "moved")
