"""deltabmi evaluate"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from deltabmi.analyses.scored import MAIN, Analysis, Scored
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.ecg_block import with_ecg_block
from deltabmi.cohort.names import ECG_BLOCK
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.compose import PATH_KEY
from deltabmi.commands.scoring import score_runs
from deltabmi.commands.terminal import show_section
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.files import digest, locked, stamps
from deltabmi.models.regressor import calibration_of
from deltabmi.options import parse
from deltabmi.runs.findings import Findings, write_findings
from deltabmi.runs.folder import PRETRAINED, Run, RunInfo, require_writable, writing
from deltabmi.version import VERSION

log = logging.getLogger(__name__)

SOURCES = "deltabmi.cohort.sources."


def evaluate(config: Config, cohort: Cohort | None = None, job_type: str = "evaluate") -> Run:
    """Add analyses to the run's own folder, or write them to `out`. Those that are up to date are kept."""
    building.check_run_options(config)
    analyses: dict[str, Analysis] = building.analyses_of(config)
    if not analyses:
        raise DeltaBMIError("Name an analysis, as in analysis=accuracy.")
    runs = {name: Run.trained(path) for name, path in {MAIN: config["run"], **config["with"]}.items() if path}
    if MAIN in runs and runs[MAIN].path == PRETRAINED and not config["out"]:
        source = (config.get("data") or _data_of(runs))["_target_"].rpartition(".")[2].lower()
        config = {**config, "out": f"runs/pretrained_on_{source}"}
    in_place = MAIN in runs and (not config["out"] or building.out_of(config).resolve() == runs[MAIN].path.resolve())
    if in_place and not runs[MAIN].has_scores:
        raise DeltaBMIError(f"{runs[MAIN].path} is an export, which must stay free of people. Add out=DIR.")
    if not in_place:
        require_writable(building.out_of(config), "evaluate")
    may_be_external = bool(config.get("data")) and not in_place
    config = {**config, "data": config.get("data") or _data_of(runs)}

    cohort = cohort or building.cohort_of(config)
    if parse(bool, config.get("external", False), "external"):
        if in_place:
            raise DeltaBMIError("An external cohort's results need a folder of their own. Add out=DIR.")
        config, may_be_external = {**config, "data": building.external_data(cohort)}, True
        cohort = building.cohort_of(config)
    cache, trainer = building.cache_of(config), building.trainer_of(config)
    # Measuring every ECG is slow, so that block is made only for an analysis that names it.
    named = ECG_BLOCK in str(config["analysis"]) and "ecg" in cohort.visits
    measured = with_ecg_block(cohort, cache) if named else cohort
    scored = Scored(measured, score_runs(runs, cohort, cache, trainer, may_be_external))
    subject = [
        {name: run.info.key for name, run in runs.items()},
        cohort.name,
        building.with_absolute_paths(config)["data"],
    ]
    info = building.run_info("evaluate", digest(subject), config, cohort)
    info = replace(info, simulated=cohort.simulated or any(run.info.simulated for run in runs.values()))
    inputs = [
        VERSION,
        measured.fingerprint,
        cohort.declarations,
        {name: [runs[name].info.key, run.fingerprint] for name, run in scored.runs.items()},
    ]
    keys = {name: digest([node, _files_of(name, node), inputs]) for name, node in config["analysis"].items()}

    path = runs[MAIN].path if in_place else building.out_of(config)
    stored = Run(path, info).own_sections()
    due = {
        name: analysis for name, analysis in analyses.items() if name not in stored or stored[name].key != keys[name]
    }
    findings, skipped = _run_analyses(due, scored, some_done=len(due) < len(analyses))
    with _destination(runs[MAIN] if in_place else None, config, info) as run:
        if not in_place:
            run.write_config(building.with_absolute_paths(config))
            if MAIN in runs:
                run.write_scores(scored.main.scores)
                if scored.main.external and "predicted" in scored.main.scores:
                    run.write_calibration(runs[MAIN], calibration_of(scored.main.scores))
        if findings:
            with building.tracker_of(config, run, job_type, runs.get(MAIN)) as tracker:
                for name, found in findings.items():
                    folder = run.path / "analyses" / name
                    if kept := run.keep_aside(name):
                        log.info("The earlier %s results are kept in %s", name, kept)
                    tracker.log_section(write_findings(folder, found, info.simulated, cohort.fingerprint, keys[name]))
        run.update(skipped={name: why for name, why in run.info.skipped.items() if name not in analyses} | skipped)
        run.publish()
        run.update(status="complete")
    run.reused = not findings
    for name, section in run.own_sections().items():
        if section.key == keys.get(name):
            show_section(section)
    for name, reason in skipped.items():
        log.warning("\nSkipped %s: %s", name, reason)
    log.info("Report: %s", run.path / "report.html")
    return run


def _files_of(analysis: str, options: Config) -> list:
    return [stamps(value) for key, value in options.items() if PATH_KEY.fullmatch(f"analysis.{analysis}.{key}")]


def _data_of(runs: dict[str, Run]) -> Config:
    if not runs:
        raise DeltaBMIError("Give a trained model with run=RUN, or a cohort with data=folder data.root=DIR.")
    run = next(iter(runs.values()))
    data = run.config().get("data") or {}
    # A run folder may come from anybody, so it can name only our own sources.
    if not str(data.get("_target_")).startswith(SOURCES) or not run.has_scores:
        raise DeltaBMIError(f"{run.path} does not say where its cohort is. Give it, as in data=folder data.root=DIR.")
    return data


def _run_analyses(
    analyses: dict[str, Analysis], scored: Scored, some_done: bool
) -> tuple[dict[str, Findings], dict[str, str]]:
    """One that the cohort cannot give is skipped, unless that leaves nothing."""
    findings, unavailable = {}, {}
    for name, analysis in analyses.items():
        try:
            findings[name] = analysis.run(scored)
        except Unavailable as error:
            unavailable[name] = str(error)
    if unavailable and not findings and not some_done:
        raise Unavailable(" ".join(unavailable.values()))
    return findings, unavailable


@contextmanager
def _destination(own: Run | None, config: Config, info: RunInfo) -> Iterator[Run]:
    if own is None:
        with writing(building.out_of(config), info, config["overwrite"]) as run:
            yield run
    else:
        with locked(own.path):
            own.update(cohort_fingerprint=info.cohort_fingerprint)
            yield own
