"""What regressors of whole recordings share: reading a cohort or new files, and storing weights."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltabmi.ecg.cache import Cache
from deltabmi.ecg.parallel import Read, table_of
from deltabmi.ecg.preprocessing import Preprocessing
from deltabmi.models.base import Inputs, Trainer
from deltabmi.models.regressor import Regressor
from deltabmi.models.weights import Weights, read_weights, write_weights

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of recordings × leads × samples, and the rows to read


class EcgRegressor(Regressor):
    weights: Weights

    @property
    @abstractmethod
    def preprocessing(self) -> Preprocessing: ...

    @abstractmethod
    def predictor(self, trainer: Trainer) -> Predict: ...

    def prepare(self, cohort: "Cohort", target: str, cache: Cache) -> Inputs:
        from deltabmi.models.ecg.inputs import ecg_inputs

        return ecg_inputs(cohort, target, self.preprocessing, cache)

    def estimate(self, inputs: Inputs, visits: pd.DataFrame, trainer: Trainer) -> np.ndarray:
        return self.predictor(trainer)(inputs.data.open(), visits["cache_row"].to_numpy())

    def predict(self, read: Read, trainer: Trainer) -> Iterator[pd.DataFrame]:
        chunks = read(self.preprocessing)  # they are read while torch loads
        predictor = self.predictor(trainer)
        return (
            table_of(chunk, lambda rows: self.with_interval(predictor(rows, np.arange(len(rows))))) for chunk in chunks
        )

    def write_state(self, folder: Path) -> None:
        super().write_state(folder)
        write_weights(folder, self.weights)

    def read_state(self, folder: Path) -> None:
        super().read_state(folder)
        self.weights = read_weights(folder)
