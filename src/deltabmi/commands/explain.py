"""deltabmi explain"""

from deltabmi.analyses.explanation.features import VAE
from deltabmi.cohort.cohort import Cohort
from deltabmi.commands.catalogue import Config
from deltabmi.commands.evaluate import evaluate
from deltabmi.errors import DeltaBMIError
from deltabmi.runs.folder import Run

EXPLANATIONS = ("explain", "analytes", "subgroups", "response")


def explain(config: Config, cohort: Cohort | None = None) -> Run:
    """Evaluate a run with the explanation that fits its model; that of an ECG model needs a VAE joined to it."""
    run = Run.trained(config["run"])
    fitting = run.model().explained_by
    analyses = {name: node for name, node in config["analysis"].items() if name == fitting or name not in EXPLANATIONS}
    config = {**config, "analysis": analyses}
    if fitting != "explain":
        return evaluate(config, cohort, "explain")
    if not config["vae"]:
        raise DeltaBMIError("`deltabmi explain` needs vae=… for an ECG model: the folder of a trained model=vae.")
    vae = Run.trained(config["vae"], step=VAE)
    if _split_differently(run, vae):
        raise DeltaBMIError(
            f"{run.path} and {vae.path} split people differently, so one has learned from the other's test people. "
            "Train both with the same data.split_seed and the same `split` column."
        )
    return evaluate({**config, "with": {**config["with"], VAE: str(vae.path)}}, cohort, "explain")


def _split_differently(*runs: Run) -> bool:
    """By their recordings; an export has none, and is judged by its seed."""
    first, second = (run.scores() for run in runs)
    if first is None or second is None:
        return len({run.config()["data"].get("split_seed", 0) for run in runs}) > 1
    both = first[["content", "split"]].merge(second[["content", "split"]], on="content")
    return bool((both["split_x"] != both["split_y"]).any())
