"""data=simulated and `deltabmi simulate`: a cohort folder with a known truth."""

import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import yaml
from annotated_types import Interval
from filelock import FileLock
from tqdm import tqdm

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.simulation.heart import Heart, record_ecg
from deltabmi.cohort.simulation.population import HEART, HIDDEN_SD, Population, simulate_population
from deltabmi.cohort.sources.folder import Folder
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.preprocessing import SECONDS
from deltabmi.ecg.record import STANDARD_LEADS
from deltabmi.files import digest, remove, require_empty, require_space, whole, write_json
from deltabmi.options import Seed
from deltabmi.version import VERSION

log = logging.getLogger(__name__)

UNITS_PER_MV = 1000


@dataclass(frozen=True)
class Simulated:
    people: Annotated[int, Interval(ge=1, le=999_999)]
    effect: Annotated[float, Interval(ge=-3, le=3)]
    seed: Seed
    rate: Annotated[int, Interval(ge=100, le=2000)]
    mains_hz: Literal[50, 60]
    ecgs: bool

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
            visits = population.visits
            if self.ecgs:
                visits = visits.assign(ecg=self._write_ecgs(folder, population, rng))
            visits.to_csv(folder / "visits.csv", index=False)
            population.people.to_csv(folder / "people.csv", index=False)
            population.diagnoses.to_csv(folder / "diagnoses.csv", index=False)
            (folder / "cohort.yaml").write_text(yaml.safe_dump(self._description(), sort_keys=False), encoding="utf-8")
            write_json(folder / "truth.json", self._truth())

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
