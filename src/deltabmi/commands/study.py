"""deltabmi study"""

import logging
from functools import reduce
from operator import getitem
from pathlib import Path

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config, execute
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.runs.folder import Run, Step, require_writable, writing

log = logging.getLogger(__name__)


def study(config: Config) -> Run:
    """Run a recipe's steps in order. Each command reuses its own folder if that is up to date."""
    building.check_run_options(config)
    for step in config["steps"].values():  # a wrong value in the last step should not wait for the first
        building.analyses_of(step["config"])
        if "model" in step["config"]:
            building.instantiate(step["config"]["model"], "model.")
    out = building.out_of(config)
    require_writable(out, "study")
    cohort = building.cohort_of(config)
    steps = dict.fromkeys(config["steps"], Step("pending"))
    with writing(out, building.run_info("study", "study", config, cohort), overwrite=False) as run:
        earlier = (out / "report.html").exists()
        for name, step in config["steps"].items():
            log.info("\n== %s ==", name)
            try:
                _find_inputs(step, steps, out)
                own_cohort = cohort if step["config"]["data"] == config["data"] else None
                done: Run = execute(step["command"], step["config"], cohort=own_cohort)
                steps[name] = Step("reused" if done.reused else "complete")
            except Unavailable as error:
                log.warning("Skipped: %s", error)
                steps[name] = Step("skipped", str(error))
            except DeltaBMIError:
                # The message may name a file or a person, so it stays out of the report.
                steps[name] = Step("failed", "It stopped with an error, which the terminal showed.")
                if not earlier or any(other.status == "complete" for other in steps.values()):
                    _record(run, config, steps)
                raise
            _record(run, config, steps)
        run.update(status="complete")
    log.info("\nThe whole study: %s", out / "report.html")
    return run


def _find_inputs(step: Config, steps: dict[str, Step], out: Path) -> None:
    """Point each of a step's `uses` at a folder: `a|b` is the first that was not skipped, and `a?` may be none."""
    for key, used in step["uses"].items():
        names = used.removesuffix("?").split("|")
        for name in {*names} - {*steps}:
            raise DeltaBMIError(f"The recipe uses '{name}', which is none of its steps. {suggest(name, steps)}")
        done = [name for name in names if steps[name].status != "skipped"]
        if not done and not used.endswith("?"):
            raise Unavailable(f"It needs the step {names[-1]}, which was skipped.")
        *parents, option = key.split(".")
        reduce(getitem, parents, step["config"])[option] = str(out / done[0]) if done else None


def _record(run: Run, config: Config, steps: dict[str, Step]) -> None:
    run.write_config(building.with_absolute_paths(config))
    run.update(steps=dict(steps), status="running")
    run.publish()
