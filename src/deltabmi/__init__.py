"""From raw ECGs to ΔBMI and its hazard ratios. Names load on first use, to keep start-up quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deltabmi.errors import DeltaBMIError
from deltabmi.version import VERSION as __version__

if TYPE_CHECKING:
    from deltabmi.commands.python import build, load, load_cohort, run
    from deltabmi.ecg.measurements import measure_ecg
    from deltabmi.ecg.reading import read_ecg
    from deltabmi.models.subgroups.manifold_search import ManifoldFitter

__all__ = [
    "DeltaBMIError",
    "ManifoldFitter",
    "__version__",
    "build",
    "load",
    "load_cohort",
    "measure_ecg",
    "read_ecg",
    "run",
]
_HOMES = {
    "read_ecg": "ecg.reading",
    "measure_ecg": "ecg.measurements",
    "ManifoldFitter": "models.subgroups.manifold_search",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'deltabmi' has no attribute '{name}'")
    return getattr(import_module(f"deltabmi.{_HOMES.get(name, 'commands.python')}"), name)
