"""What every model of a table has: a panel, what it learned as arrays and facts, and a way to store them."""

from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from deltabmi.errors import DeltaBMIError
from deltabmi.files import read_json, write_json
from deltabmi.models.base import Inputs, Model
from deltabmi.models.tabular.estimator import Arrays, inner_folds
from deltabmi.models.tabular.folds import FoldModels
from deltabmi.models.tabular.panel import Panel
from deltabmi.models.weights import read_weights, write_weights
from deltabmi.options import parse

ENOUGH_VALIDATION, VALIDATION_FOLDS = 500, 5


class TableModel(Model):
    reads_tables = True
    known_panel: Panel | None = None
    facts: dict[str, Any]  # whatever else it learned, as JSON

    @property
    def panel(self) -> Panel:
        assert self.known_panel, "the model is not fitted"
        return self.known_panel

    @property
    def worded(self) -> tuple[str, ...]:
        """The visit columns that it reads and that may hold words."""
        return ()

    @abstractmethod
    def arrays(self) -> Arrays: ...

    @abstractmethod
    def restore(self, arrays: Arrays) -> None: ...

    @abstractmethod
    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        """Each of the visits, scored as a new person's."""

    def write_state(self, folder: Path) -> None:
        super().write_state(folder)
        write_weights(folder, self.arrays())
        write_json(folder / "panel.json", {"panel": asdict(self.panel), "facts": self.facts})

    def read_state(self, folder: Path) -> None:
        super().read_state(folder)
        stored = read_json(path := folder / "panel.json")
        try:
            self.known_panel, self.facts = parse(Panel, stored["panel"], f"{path}: "), stored["facts"]
            self.restore(read_weights(folder))
        except (KeyError, ValueError, TypeError):
            raise DeltaBMIError(f"The files in {folder} do not belong together. Restore them from a copy.") from None


class FoldedModel(TableModel):
    """One scikit-learn pipeline, fitted for each fold. New people get the mean."""

    models: FoldModels

    @property
    def cross_fitted(self) -> bool:
        return True

    @abstractmethod
    def estimator(self, seed: int = 0) -> Pipeline: ...

    def arrays(self) -> Arrays:
        return self.models.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.models = FoldModels.from_arrays(self.estimator(), arrays)


def validation_folds(people: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """The people outside the test split under new folds, and the folds to score.

    Those are the validation people, or everyone in turn if the validation people are too few to rank models by.
    """
    known = people[people["split"] != "test"].copy()
    if known["unit"].nunique() < VALIDATION_FOLDS:
        return known, []
    for fold, (_, held) in enumerate(inner_folds(known["unit"].to_numpy(), len(known), VALIDATION_FOLDS, seed=0)):
        known.loc[known.index[held], "fold"] = fold
    if (known["split"] == "val").sum() >= ENOUGH_VALIDATION:
        return known.assign(fold=known["fold"].mask(known["split"] == "val", -1)), [-1]
    return known, list(range(VALIDATION_FOLDS))
