"""deltabmi train"""

import logging
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from annotated_types import Interval

from deltabmi.analyses.performance.training import training_findings
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.splits import FOLDS
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.fine_tuning import Start
from deltabmi.commands.fusion import borrow, inherited_inputs
from deltabmi.commands.panel import restricted
from deltabmi.commands.scoring import lent_scores, with_scores
from deltabmi.commands.terminal import show_problems, show_section
from deltabmi.errors import DeltaBMIError
from deltabmi.files import digest, remove
from deltabmi.models.base import Job, Model, OnEpoch, unheeded
from deltabmi.options import parse
from deltabmi.runs.findings import write_findings
from deltabmi.runs.folder import TRAINING, Run, require_writable, writing

log = logging.getLogger(__name__)


Folds = Annotated[int, Interval(ge=2, le=FOLDS)] | None


def train(config: Config, cohort: Cohort | None = None, on_epoch: OnEpoch = unheeded) -> Run:
    """Fit a model, or resume a killed fit, or reuse a finished one of the same settings and data."""
    building.check_run_options(config)
    model: Model = building.instantiate(config["model"], "model.")
    start = Start.of(config["init"], model) if config.get("init") else None
    if folds := parse(Folds, config.get("folds"), "folds"):  # type: ignore[arg-type,var-annotated]
        if (folded := model.in_folds(folds)) is model:
            log.info("This model already scores everyone, so folds=%d changes nothing.", folds)
            folds = None
        model = folded
    out, trainer = building.out_of(config), building.trainer_of(config)
    require_writable(out, "train")
    if start and start.run.path.resolve() == out.resolve():
        raise DeltaBMIError("init=RUN and out are one folder. Give the fine-tuned model its own, with out=DIR.")
    cohort = cohort or building.cohort_of(config)
    bases = {name: Run.trained(path) for name, path in config["with"].items() if path}
    scored = borrow(bases, cohort, model, config)
    lent = {name: lent_scores(base, model) for name, base in scored.items()}
    readable = with_scores(restricted(cohort, config) if config["panel"] else cohort, lent)
    target = model.choose_target(readable, config["target"])
    inherited = inherited_inputs(scored, model, target)
    inputs = model.prepare(readable, target, building.cache_of(config))
    show_problems(cohort.problems, inputs.left_out)

    settings = [config["model"], target, config["seed"], trainer.precision, trainer.max_minutes, inputs.fingerprint]
    settings += [inputs.settings] * bool(inputs.settings)
    key = digest(settings + [folds, start and start.run.info.key] * bool(folds or start))
    info = building.run_info("train", key, config, cohort, inputs.fingerprint)
    ancestors = start.people(cohort, inputs) if start else []
    inputs, moved = start.without_leaks(inputs, ancestors, model.cross_fitted) if start else (inputs, 0)
    sources = [*bases.values(), *([start.run] if start else [])]
    info = replace(info, simulated=info.simulated or any(run.info.simulated for run in sources), splits_moved=moved > 0)
    with writing(out, info, config["overwrite"]) as run:
        run.write_config(building.with_absolute_paths(config))
        if run.info.status == "complete":
            log.info("%s already holds this model, trained on the same data.", out)
            run.reused = True
            return run
        if (out / "checkpoints").exists():  # the new W&B run is given the earlier epochs too
            for broken_off in sorted(out.glob("wandb/offline-run-*"))[-1:]:
                remove(broken_off)
        with building.tracker_of(config, run, "train") as tracker:

            def report(row: Mapping[str, float]) -> None:
                tracker.log_epoch(row)
                on_epoch(row)

            job = Job(config["seed"], trainer, out / "checkpoints", report, start.model if start else None)
            started = time.perf_counter()
            curve = model.fit(inputs, target, job)
            seconds = time.perf_counter() - started
            if inherited:
                model.facts["inherited"] = inherited
            model.save(out / "model")
            for name, scores in lent.items():
                run.write_borrowed(name, scores)
            run.write_ancestors(ancestors)
            scores = model.score(inputs, trainer)
            run.write_scores(scores)
            findings = training_findings(cohort, inputs, model, scores, curve, seconds)
            if start:
                findings = replace(findings, methods=f"{findings.methods} {start.describe(ancestors, moved)}")
            section = write_findings(out / "analyses" / TRAINING, findings, info.simulated, cohort.fingerprint, key)
            tracker.log_section(section)
            tracker.log_model(out / "model")
        run.publish()
        run.update(status="complete")
        remove(out / "checkpoints")
    show_section(section)
    log.info("Model and report: %s", out)
    return run
