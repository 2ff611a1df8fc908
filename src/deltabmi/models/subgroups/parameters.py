"""The numbers that define one sex's profiles, and their four tables in the layout of Coral et al."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.tables import column_key, read_table
from deltabmi.errors import DeltaBMIError
from deltabmi.stats.subgroups.mixtures import Mixture

CONCORDANT = "BC"
KEYS = ("sex", "profile", "biomarker")
OUR_NAMES = {"scr": "creatinine", "tg": "triglycerides", "fg": "glucose"}


@dataclass(frozen=True, eq=False)
class Residuals:
    """Each biomarker's least-squares line on the covariates, and the SD around it."""

    coefficients: np.ndarray  # the intercept and the covariates × biomarkers
    spread: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, covariates: np.ndarray, weights: np.ndarray | None = None) -> "Residuals":
        design, root = np.column_stack([np.ones(len(x)), covariates]), 1 if weights is None else weights[:, None] ** 0.5
        coefficients = np.linalg.lstsq(design * root, x * root)[0]
        spread = np.sqrt(np.diag(np.atleast_2d(np.cov((x - design @ coefficients).T, aweights=weights))))
        return cls(coefficients, spread.clip(min=1e-12))

    def expected(self, covariates: np.ndarray) -> np.ndarray:
        return self.coefficients[0] + covariates @ self.coefficients[1:]

    def z(self, x: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return (x - self.expected(covariates)) / self.spread


@dataclass(frozen=True, eq=False)
class Parameters:
    residuals: Residuals
    mixture: Mixture
    names: Sequence[str]  # the concordant profile is first


@dataclass(frozen=True, eq=False)
class ProfileSet:
    by_sex: Mapping[str, Parameters]
    markers: list[str]
    covariates: list[str]
    units: list[str] | None  # of the markers, with "" for an unknown one
    logged: list[bool]

    def tables(self) -> dict[str, pd.DataFrame]:
        parts: dict[str, list[pd.DataFrame]] = {}
        markers, scales = pd.Index(self.markers, name="biomarker"), np.where(self.logged, "log", "raw")
        for sex, own in self.by_sex.items():
            lines = pd.DataFrame(own.residuals.coefficients.T, markers, ["intercept", *self.covariates])
            names = pd.Index(own.names, name="profile")
            cells = pd.MultiIndex.from_product([names, markers])
            for name, table in {
                "residual_models": lines.assign(residual_sd=own.residuals.spread, unit=self.units, scale=scales),
                "profile_weights": pd.DataFrame({"weight": own.mixture.weights}, names),
                "profile_means": pd.DataFrame(own.mixture.means, names, self.markers),
                "profile_covariances": pd.DataFrame(
                    own.mixture.covariances.reshape(len(cells), -1), cells, self.markers
                ),
            }.items():
                parts.setdefault(name, []).append(pd.concat({sex: table}, names=["sex"]).reset_index())
        return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def read_parameters(folder: Path) -> ProfileSet:
    lines = _read(folder / "residual_models.csv", ["sex", "biomarker"], ["intercept", "residual_sd"])
    markers = list(lines.index.unique(1))
    covariates = list(lines.select_dtypes("number").columns.drop(["intercept", "residual_sd"]))
    weights = _read(folder / "profile_weights.csv", ["sex", "profile"], ["weight"])["weight"]
    means = _read(folder / "profile_means.csv", ["sex", "profile"], markers)
    covariances = _read(folder / "profile_covariances.csv", KEYS, markers)
    by_sex = {}
    for sex in lines.index.unique(0):
        try:
            names, own = sorted(weights[sex].index, key=lambda name: name != CONCORDANT), lines.loc[sex].loc[markers]
            mixture = Mixture(
                weights[sex][names].to_numpy(),
                means.loc[sex].loc[names, markers].to_numpy(),
                np.array([covariances.loc[sex].loc[name].loc[markers, markers] for name in names]),
            )
            np.linalg.cholesky(mixture.covariances)
        except (KeyError, np.linalg.LinAlgError):
            raise DeltaBMIError(
                f"The tables in {folder} do not fit together for the sex '{sex}'. Each profile needs a weight, a mean "
                "for every biomarker, and a positive-definite covariance matrix."
            ) from None
        if names[0] != CONCORDANT or abs(mixture.weights.sum() - 1) > 0.01 or mixture.weights.min() < 0:
            raise DeltaBMIError(f"{folder}/profile_weights.csv needs a profile BC, and weights that sum to 1 by sex.")
        residuals = Residuals(own[["intercept", *covariates]].to_numpy().T, own["residual_sd"].to_numpy())
        by_sex[sex] = Parameters(residuals, mixture, names)
    units, logged = (
        list(own["unit"].fillna("")) if "unit" in own else None,
        list(own.assign(scale=own.get("scale"))["scale"] == "log"),
    )
    return ProfileSet(by_sex, [OUR_NAMES.get(name, name) for name in markers], covariates, units, logged)


def _read(path: Path, keys: Sequence[str], needed: Sequence[str]) -> pd.DataFrame:
    """Columns and biomarkers go by their keys. A column without any number is kept as text."""
    if not path.is_file():
        raise DeltaBMIError(f"{path} does not exist. model.parameters is a folder with the four tables of parameters.")
    raw = read_table(path, TableSpec(), keys, keys)
    columns = Columns(raw, TableSpec(), [*map(column_key, raw.cells)])
    columns.require(*keys, *needed)
    index = pd.DataFrame({key: columns.sexes(key, {}) if key == "sex" else columns.text(key) for key in keys})
    index = index.assign(biomarker=index["biomarker"].map(column_key)) if "biomarker" in index else index
    if (twice := index.duplicated()).any():
        columns.fail(keys[-1], twice, "is there twice. Keep one row.")
    table = {}
    for name in columns.cells.columns.drop(list(keys)):
        numeric = name in needed or columns.text(name).str.match(r"[-−+]?\d*[.,]?\d+($|[eE])", na=False).any()
        table[name] = columns.numbers(name) if numeric else columns.text(name)
        if numeric and table[name].isna().any():
            raise DeltaBMIError(f"{path}, column '{name}', row {table[name].isna().idxmax()} is empty. Give its value.")
    return pd.DataFrame(table).set_axis(pd.MultiIndex.from_frame(index))
