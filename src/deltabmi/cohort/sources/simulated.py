"""data=simulated and `deltabmi simulate`: a cohort folder with a known truth."""

import logging
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import yaml
from annotated_types import Interval
from filelock import FileLock
from tqdm import tqdm

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.simulation.genomes import Genomes, planted_genetics, score_weights
from deltabmi.cohort.simulation.heart import Heart, record_ecg
from deltabmi.cohort.simulation.omics import LAB_UNITS, LOD, analyte_names, planted, simulate_omics
from deltabmi.cohort.simulation.phenome import HITS, simulate_phenome
from deltabmi.cohort.simulation.population import HEART, HIDDEN_SD, Population, simulate_population
from deltabmi.cohort.simulation.subgroups import with_subgroups
from deltabmi.cohort.simulation.trial import PREDICTORS, with_trial
from deltabmi.cohort.sources.folder import Folder
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.quality import SECONDS
from deltabmi.ecg.record import STANDARD_LEADS
from deltabmi.files import digest, remove, require_empty, require_space, whole, write_json
from deltabmi.options import Seed
from deltabmi.version import VERSION

log = logging.getLogger(__name__)

UNITS_PER_MV = 1000
BLOCKS = {
    "metabolites": {"batch": "plate", "below_detection": [LOD]},
    "labs": {"units": LAB_UNITS},
    "microbiome": {"scale": "counts"},
}


@dataclass(frozen=True)
class Simulated:
    people: Annotated[int, Interval(ge=1, le=999_999)]
    effect: Annotated[float, Interval(ge=-3, le=3)]
    seed: Seed
    rate: Annotated[int, Interval(ge=100, le=2000)]
    mains_hz: Literal[50, 60]
    ecgs: bool
    omics: bool = False  # what a stored config without the option means
    genetics: bool = False
    subgroups: bool = False
    trial: bool = False

    def load(self, cache: Cache) -> Cohort:
        home = cache.folder(f"simulated-{digest([VERSION, asdict(self)])}")
        with FileLock(home / "lock"):
            if not (home / "cohort").exists():
                for abandoned in home.glob(".partial-*"):
                    remove(abandoned)
                self.write(home / "cohort")
        return Folder(str(home / "cohort"), config=None, split_seed=0).load(cache)

    def write(self, out: Path) -> None:
        require_empty(out)
        log.info("Simulating %s people", f"{self.people:,}")
        rng = np.random.default_rng(self.seed)
        population = simulate_population(self.people, self.effect, rng)
        with whole(out) as folder:
            folder.mkdir()
            ecgs = {"ecg": pd.Series(self._write_ecgs(folder, population, rng))} if self.ecgs else {}
            visits, description = population.visits, self._description()
            if self.omics:
                visits = self._write_omics(folder, population)
                description |= {"blocks": BLOCKS, "external": {"root": "external"}}
                description |= {"visits": {"units": {"creatinine": "mg/dL"}}} if self.subgroups else {}
            truth = self._truth() | (planted() if self.omics else {})
            if self.omics and self.trial:
                truth["predictors_of_weight_change"] = PREDICTORS if self.effect else {}
            if self.genetics:
                population = self._write_genetics(folder, population)
                truth |= planted_genetics(not self.effect) | {"disease_hits": HITS if self.effect else []}
            _write_tables(
                folder,
                description,
                visits=visits.assign(**ecgs),
                people=population.people,
                diagnoses=population.diagnoses,
            )
            write_json(folder / "truth.json", truth)

    def _write_genetics(self, folder: Path, population: Population) -> Population:
        """Returns the population with its families and further diseases."""
        hidden = population.visits.drop_duplicates("person_id")["hidden_adiposity"].to_numpy()
        genomes = Genomes.matching(hidden, not self.effect, self.seed)
        genomes.write(folder, population.people["person_id"])
        if self.trial:
            _write_tables(folder / "risk_scores", None, adiposity=score_weights())
        more = simulate_phenome(population, genomes.group_ids, self.effect, np.random.default_rng([self.seed, 5]))
        diagnoses = pd.concat([population.diagnoses, more]).sort_values(["person_id", "date", "code"])
        return replace(population, people=population.people.assign(group_id=genomes.group_ids), diagnoses=diagnoses)

    def _write_omics(self, folder: Path, population: Population) -> pd.DataFrame:
        """Also writes a second cohort, whose metabolite panel lacks a quarter of the first one's."""
        rng = np.random.default_rng([self.seed, 1])
        omics = simulate_omics(population, rng, null=not self.effect)
        if self.subgroups:
            omics = with_subgroups(omics, np.random.default_rng([self.seed, 6]), null=not self.effect)
        if self.trial:
            omics = with_trial(omics, np.random.default_rng([self.seed, 7]), null=not self.effect)
        _write_tables(folder / "blocks", None, **omics.blocks)

        other = simulate_omics(
            simulate_population(-(-self.people // 3), self.effect, rng, prefix="X"), rng, not self.effect
        )
        lacking = analyte_names("metabolites")[3::4]
        blocks = {name: other.blocks[name] for name in ("labs", "phenotypes", "microbiome")}
        blocks["metabolites"] = other.blocks["metabolites"].drop(columns=lacking)
        _write_tables(folder / "external" / "blocks", None, **blocks)
        description = {"name": "Simulated external cohort", "simulated": True, "blocks": BLOCKS}
        _write_tables(folder / "external", description, visits=other.visits)
        return omics.visits

    def _write_ecgs(self, folder: Path, population: Population, rng: np.random.Generator) -> list[str]:
        import wfdb

        leads = len(STANDARD_LEADS)
        needed = len(population.visits) * leads * SECONDS * self.rate * 2
        require_space(folder.parent, needed, "Simulate fewer people, or use another disk.")
        names = [f"ecgs/{visit_id[:4]}/{visit_id}" for visit_id in population.visits["visit_id"]]
        hearts = population.hearts.to_dict("records")
        for name, heart in zip(tqdm(names, desc="Writing ECGs", disable=None, leave=False), hearts, strict=True):
            signal = record_ecg(Heart(**heart), self.rate, self.mains_hz, rng)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            wfdb.write_signals(
                folder / name,
                (UNITS_PER_MV * signal.T).round().astype(np.int16),
                fs=self.rate,
                kind="digital",
                formats="16",
                channel_names=STANDARD_LEADS,
                units=["mV"] * leads,
                adc_gain=[float(UNITS_PER_MV)] * leads,
                baseline=[0] * leads,
                missing="none",
            )
        return [f"{name}.hea" for name in names]

    def _description(self) -> dict[str, object]:
        note = f"The planted hazard ratio is {math.exp(self.effect):.2f} per SD of a hidden adiposity."
        if self.effect:
            note += " ΔBMI measures that adiposity with noise, so its own ratio should lie somewhat nearer to 1."
        return {"name": "Simulated cohort", "simulated": True, "note": note}

    def _truth(self) -> dict[str, object]:
        return {
            "simulated": True,
            "settings": asdict(self),
            "hidden_column": "hidden_adiposity",
            "hidden_sd": HIDDEN_SD,
            "hr_per_sd": math.exp(self.effect),
            "hr_per_unit": math.exp(self.effect / HIDDEN_SD),
            "ecg_change_per_unit_of_adiposity": {name: slope for name, (_, slope, *_) in HEART.items()},
        }


def _write_tables(folder: Path, description: dict[str, object] | None, **tables: pd.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    if description:
        (folder / "cohort.yaml").write_text(yaml.safe_dump(description, sort_keys=False), encoding="utf-8")
