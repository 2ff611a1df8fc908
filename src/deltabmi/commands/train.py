"""deltabmi train"""

import logging

from deltabmi.analyses.performance.training import training_findings
from deltabmi.cohort.cohort import Cohort
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.terminal import show_problems, show_section
from deltabmi.files import digest, remove
from deltabmi.models.base import Job, Model
from deltabmi.runs.findings import write_findings
from deltabmi.runs.folder import TRAINING, Run, require_writable, writing

log = logging.getLogger(__name__)


def train(config: Config, cohort: Cohort | None = None) -> Run:
    """Fit a model, or resume a killed fit, or reuse a finished one of the same settings and data."""
    building.check_run_options(config)
    model: Model = building.instantiate(config["model"], "model.")
    out, trainer = building.out_of(config), building.trainer_of(config)
    require_writable(out, "train")
    cohort = cohort or building.cohort_of(config)
    target = model.choose_target(cohort, config["target"])
    inputs = model.prepare(cohort, target, building.cache_of(config))
    show_problems(cohort.problems, inputs.left_out)

    key = digest([config["model"], target, config["seed"], trainer.precision, trainer.max_minutes, inputs.fingerprint])
    info = building.run_info("train", key, config, cohort, inputs.fingerprint)
    with writing(out, info, config["overwrite"]) as run:
        run.write_config(building.with_absolute_paths(config))
        if run.info.status == "complete":
            log.info("%s already holds this model, trained on the same data.", out)
            run.reused = True
            return run
        with building.tracker_of(config, run, "train") as tracker:
            curve = model.fit(inputs, target, Job(config["seed"], trainer, out / "checkpoints", tracker.log_epoch))
            model.save(out / "model")
            scores = model.score(inputs, trainer)
            run.write_scores(scores)
            findings = training_findings(cohort, inputs, model, scores, curve)
            section = write_findings(out / "analyses" / TRAINING, findings, cohort.simulated, cohort.fingerprint, key)
            tracker.log_section(section)
        run.publish()
        run.update(status="complete")
        remove(out / "checkpoints")
    show_section(section)
    log.info("Model and report: %s", out)
    return run
