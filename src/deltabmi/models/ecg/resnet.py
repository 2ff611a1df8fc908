"""model=resnet and model=resnet_paper: one regressor under two configs. torch loads on first use."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from deltabmi.ecg.preprocessing import Preprocessing
from deltabmi.ecg.quality import SECONDS
from deltabmi.ecg.record import chosen_leads
from deltabmi.errors import DeltaBMIError
from deltabmi.models.base import Inputs, Job, Trainer
from deltabmi.models.ecg.regressor import EcgRegressor, Predict
from deltabmi.models.regressor import Regressor
from deltabmi.models.weights import count_weights, set_weights, weights_of
from deltabmi.options import Count, NonNegative, Positive, Probability

if TYPE_CHECKING:
    from deltabmi.models.ecg.ensemble import Ensemble

WHITENING_SAMPLES = 1_000_000


@dataclass
class ResNetRegressor(EcgRegressor):
    """The options are explained in configs/model/resnet.yaml."""

    leads: tuple[str, ...]
    rate: Count
    band_hz: tuple[Positive, Positive]
    mains_hz: tuple[Positive, ...]
    window_seconds: Positive
    windows: Count
    members: Count
    width: Positive
    depth: Count
    channels: tuple[Count, ...]
    strides: tuple[Count, ...]
    kernel: Count
    stem_kernel: Count
    stem_rate: Count
    stride_first: bool
    compand: bool
    spatial_ridge: bool
    head: Literal["mean", "flatten"]
    dropout: Probability
    lead_dropout: Probability
    side_targets: tuple[str, ...]
    side_weight: NonNegative
    loss: Literal["mse", "huber"]
    schedule: Literal["one_cycle", "plateau"]
    learning_rate: Positive
    weight_decay: NonNegative
    batch_size: Count
    passes: Count
    epochs: Count
    patience: Count
    band_last: bool = False

    architecture = (
        *("leads", "rate", "band_hz", "mains_hz", "window_seconds", "members", "width", "depth", "channels", "strides"),
        *("kernel", "stem_kernel", "stem_rate", "stride_first", "compand", "spatial_ridge", "head", "side_targets"),
        "band_last",
    )

    def __post_init__(self) -> None:
        self.leads = chosen_leads(self.leads)
        if not self.channels or len(self.channels) != len(self.strides):
            raise DeltaBMIError("model.channels and model.strides need one entry each for every stage.")
        if not (self.kernel % 2 and self.stem_kernel % 2):
            raise DeltaBMIError("model.kernel and model.stem_kernel must be odd.")
        if self.spatial_ridge and self.rate < 60:
            raise DeltaBMIError("model.spatial_ridge needs a model.rate of 60 Hz or more.")
        if not self.band_hz[0] < min(self.band_hz[1], 50):
            raise DeltaBMIError("model.band_hz is [low, high] in Hz, with low under high and under 50.")

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.leads, self.rate, self.band_hz, self.mains_hz, self.band_last)

    def in_folds(self, folds: int) -> Regressor:
        from deltabmi.models.ecg.crossfit import CrossFitted

        return CrossFitted(self, folds)

    def build(self) -> "Ensemble":
        """The untrained networks."""
        from deltabmi.models.ecg.ensemble import Ensemble
        from deltabmi.models.ecg.network import ResNet
        from deltabmi.models.ecg.spatial import SpatialRidge

        stem_stride = max(1, round(self.rate / self.stem_rate))
        step = stem_stride * math.prod(self.strides)
        window, outputs = step * max(2, round(self.window_seconds * self.rate / step)), 1 + len(self.side_targets)
        networks = (
            ResNet(
                len(self.leads),
                window,
                outputs,
                blocks=[
                    (max(1, round(channels * self.width)), 1 if repeat else stride)
                    for channels, stride in zip(self.channels, self.strides, strict=True)
                    for repeat in range(self.depth)
                ],
                kernel=self.kernel,
                stem=(self.stem_kernel * stem_stride, stem_stride),
                stride_first=self.stride_first,
                dropout=self.dropout,
                compand=self.compand,
                head=self.head,
            )
            for _ in range(self.members)
        )
        ridge = SpatialRidge(len(self.leads)) if self.spatial_ridge else None
        return Ensemble(networks, ridge, outputs, window, math.ceil(self.windows / self.members))

    def learn(self, inputs: Inputs, job: Job) -> pd.DataFrame:
        from deltabmi.models.ecg.inputs import split_of

        train, val = (split_of(inputs.visits, split, self.target) for split in ("train", "val"))

        import torch

        from deltabmi.models.ecg.batches import Crops, Recordings
        from deltabmi.models.ecg.regression import Regression
        from deltabmi.models.lightning import fit_module

        torch.manual_seed(job.seed)
        ensemble, signals = self.build(), inputs.data
        rows, targets = train["cache_row"].to_numpy(), self._targets(train)
        if isinstance(job.start, ResNetRegressor):
            set_weights(ensemble, job.start.weights)
        else:
            spread = max(1, len(rows) * SECONDS * self.rate // WHITENING_SAMPLES)
            ensemble.scale_inputs(torch.from_numpy(signals.open()[rows[::spread]]))
        if job.start is None or job.start.target != self.target:
            ensemble.aim_at(torch.from_numpy(targets))
        ensemble.fit_ridge(Recordings(signals, rows, targets))
        crops = Crops(signals, rows, targets, ensemble.window, self.members, self.passes, self.batch_size, job.seed)
        recordings = Recordings(signals, val["cache_row"].to_numpy(), self._targets(val))
        module = Regression(ensemble, self, self.epochs * len(crops))
        curve = fit_module(module, crops, recordings, self.epochs, self.patience, job)
        self.weights = weights_of(ensemble)
        return curve

    def predictor(self, trainer: Trainer) -> Predict:
        from deltabmi.models.ecg.predictor import Predictor

        return Predictor(self.build(), self.weights, trainer)

    def describe(self) -> str:
        size = count_weights(self.weights)
        networks = "A residual network" if self.members == 1 else f"An ensemble of {self.members} residual networks"
        ridge = self.spatial_ridge * (
            " Its output was blended, by weights adjusted on the validation people, with that of a kernel ridge "
            "regression on the leads' covariances."
        )
        notches = f", notch-filtered at {' and '.join(f'{hz:g}' for hz in self.mains_hz)} Hz" if self.mains_hz else ""
        resampled = f"resampled to {self.rate} Hz" + " before the band-pass," * self.band_last
        return (
            f"Leads {', '.join(self.leads)} were band-pass filtered at {self.band_hz[0]:g}–{self.band_hz[1]:g} Hz"
            f"{notches} (zero phase; each where below the Nyquist frequency), {resampled} and kept "
            f"in millivolts. {networks} ({len(self.channels) * self.depth} blocks; {size:,} weights in all) read "
            f"{self.window_seconds:g} s windows, and was trained with AdamW (learning rate {self.learning_rate:g}, "
            f"{self.schedule.replace('_', '-')} schedule, batches of {self.batch_size}) on the "
            f"{'Huber' if self.loss == 'huber' else 'squared-error'} loss.{ridge} The weights of the best "
            "validation epoch were kept."
        )

    def _targets(self, visits: pd.DataFrame) -> np.ndarray:
        """The target, then the side targets; one that the cohort lacks is missing throughout and teaches nothing."""
        sides = visits.reindex(columns=list(self.side_targets))
        if "sex" in sides:
            sides["sex"] = sides["sex"].map({"female": 0.0, "male": 1.0})
        return np.column_stack([visits["measured"], sides.apply(pd.to_numeric, errors="coerce")]).astype(np.float32)
