"""model=vae: factors of the median beat, learned without any target. torch loads on first use."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from annotated_types import Interval

from deltabmi.ecg.cache import Cache
from deltabmi.ecg.measurements import MedianBeats
from deltabmi.ecg.parallel import Read, table_of
from deltabmi.ecg.record import chosen_leads
from deltabmi.files import read_json, write_json
from deltabmi.models.base import IDENTITY, Inputs, Job, Model, Trainer
from deltabmi.models.weights import count_weights, read_weights, set_weights, weights_of, write_weights
from deltabmi.options import Count, NonNegative, Positive, Probability, parse

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort
    from deltabmi.models.ecg.autoencoder import Autoencoder

NOISE_MV = 0.02
ACTIVE_SD = 0.1  # of a factor's means; Burda et al. (2016) ask a variance of 0.01
STARTING_BEATS = 5000
BEATS_AT_ONCE = 256
RATE, ERROR = "beat_rate", "beat_error_uv"


@dataclass(frozen=True)
class Factor:
    """As seen in the training people."""

    unit: int  # of the network
    kl: float
    mean: float
    sd: float


@dataclass(frozen=True)
class Latents:
    factors: tuple[Factor, ...]  # by falling KL: the first is factor_1
    log_rate_mean: float
    log_rate_sd: float


@dataclass
class BeatVae(Model):
    """The options are explained in configs/model/vae.yaml."""

    leads: tuple[str, ...]
    factors: Annotated[int, Interval(ge=1, le=128)]
    channels: tuple[Count, Count, Count]
    hidden: Count
    whitening: Annotated[float, Interval(ge=0, le=1)]
    beta: NonNegative
    anneal: Probability
    gain_sd: NonNegative
    mixing: Probability
    learning_rate: Positive
    weight_decay: NonNegative
    batch_size: Count
    epochs: Count
    patience: Count

    ranked_by = ("val/error_uv", -1)
    architecture = ("leads", "factors", "channels", "hidden", "whitening")

    def __post_init__(self) -> None:
        self.leads = chosen_leads(self.leads)
        self._weights: dict[str, np.ndarray] = {}

    @property
    def names(self) -> list[str]:
        return [f"factor_{number + 1}" for number in range(self.factors)]

    @property
    def active(self) -> list[str]:
        return [name for name, factor in zip(self.names, self.latents.factors, strict=True) if factor.sd > ACTIVE_SD]

    @property
    def title(self) -> str:
        return "Training the VAE"

    @property
    def measured_on(self) -> tuple[str, ...]:
        return self.leads

    @property
    def columns(self) -> list[str]:
        return [*self.names, RATE, ERROR]

    def prepare(self, cohort: "Cohort", target: str, cache: Cache) -> Inputs:
        from deltabmi.models.ecg.inputs import ecg_inputs

        return ecg_inputs(cohort, None, MedianBeats(self.leads), cache)

    def fit(self, inputs: Inputs, target: str, job: Job) -> pd.DataFrame:
        from deltabmi.models.ecg.inputs import split_of

        self.target = target
        train, val = (split_of(inputs.visits, split, target)["cache_row"].to_numpy() for split in ("train", "val"))

        import torch

        from deltabmi.models.ecg.autoencoder import divergence
        from deltabmi.models.ecg.autoencoding import Autoencoding
        from deltabmi.models.ecg.batches import Beats, beat_tensors
        from deltabmi.models.lightning import fit_module

        torch.manual_seed(job.seed)
        network, sample = self._build(), beat_tensors(inputs.data.open()[train[:: 1 + len(train) // STARTING_BEATS]])
        if isinstance(job.start, BeatVae):
            set_weights(network, job.start._weights)
        else:
            network.start_from(*sample, self.whitening)
        batches = Beats(inputs.data, train, self.batch_size, job.seed)
        module = Autoencoding(network, self, self.epochs * len(batches))
        # bf16 rounds a factor by as much as its posterior SD, and so small a network gains little from it.
        job = replace(job, trainer=replace(job.trainer, precision="float32"))
        curve = fit_module(module, batches, Beats(inputs.data, val, BEATS_AT_ONCE), self.epochs, self.patience, job)

        self._weights = weights_of(network.cpu())
        with torch.inference_mode():
            mean, log_sd = self._trained().encode(*sample)
        columns = divergence(mean, log_sd).mean(0).tolist(), mean.mean(0).tolist(), mean.std(0).tolist()
        factors = sorted(map(Factor, range(self.factors), *columns), key=lambda factor: -factor.kl)
        self.latents = Latents(tuple(factors), *network.log_rate.tolist())
        return curve

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        """It has seen no target and no outcome, so analyses may use everyone."""
        network, store, rows = self._trained(), inputs.data.open(), inputs.visits["cache_row"].to_numpy()
        parts = [
            self._encode(network, store[rows[at : at + BEATS_AT_ONCE]]) for at in range(0, len(rows), BEATS_AT_ONCE)
        ]
        identity = inputs.visits[IDENTITY].reset_index(drop=True)
        return identity.join(pd.concat(parts, ignore_index=True)).assign(held_out=True)

    def score_external(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        return self.score(inputs, trainer)

    def predict(self, read: Read, trainer: Trainer) -> Iterator[pd.DataFrame]:
        chunks, network = read(MedianBeats(self.leads)), self._trained()
        return (table_of(chunk, lambda rows: self._encode(network, rows)) for chunk in chunks)

    def decode(self, scores: pd.DataFrame) -> np.ndarray:
        """Beats × leads × samples in mV, from factors and `beat_rate`."""
        import torch

        factors = scores[self.names].to_numpy(np.float32)[:, np.argsort(self._units)]
        given = (torch.tensor(values).split(BEATS_AT_ONCE) for values in (factors, scores[RATE].to_numpy(np.float32)))
        with torch.inference_mode():
            return torch.cat(list(map(self._trained().decode, *given))).numpy()

    def value_at(self, name: str, sds: np.ndarray) -> np.ndarray:
        """A factor, or the rate, so many SDs from the training people's mean."""
        if name == RATE:
            return np.exp(self.latents.log_rate_mean + sds * self.latents.log_rate_sd)
        factor = self.latents.factors[self.names.index(name)]
        return factor.mean + sds * factor.sd

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        error = scores.loc[scores["split"] == "val", ERROR].pow(2).mean() ** 0.5
        kl = {f"kl/{name}": factor.kl for name, factor in zip(self.names, self.latents.factors, strict=True)}
        return {"val/error_uv": error, "train/active_factors": len(self.active), **kl}

    def summarise(self, metrics: Mapping[str, float]) -> str:
        return f"it rebuilt beats to within {metrics['val/error_uv']:.0f} µV from {len(self.active)} active factors"

    def tables(self) -> dict[str, tuple[pd.DataFrame, str]]:
        table = pd.DataFrame(map(asdict, self.latents.factors))[["kl", "sd"]]
        table.insert(0, "factor", self.names)
        return {
            "factors": (
                table,
                f"KL in nats, and SD, in the training people. A factor is active above an SD of {ACTIVE_SD}.",
            )
        }

    def describe(self) -> str:
        return (
            "QRS complexes were found by NeuroKit2 in the magnitude of all leads. Ectopic, premature and noisy beats "
            f"were dropped, and the rest aligned into a median beat of leads {', '.join(self.leads)}, from 400 ms "
            "before to 624 ms after the QRS, with neighbouring beats blanked. A convolutional β-VAE with a linear "
            f"shortcut ({self.factors} factors; {count_weights(self._weights):,} weights), conditioned on heart rate, "
            f"was trained on them with AdamW (learning rate {self.learning_rate:g}, one-cycle schedule), β rising to "
            f"{self.beta:g}. Factors are posterior means, numbered by falling KL divergence. The weights of the best "
            "validation epoch were kept."
        )

    def write_state(self, folder: Path) -> None:
        write_weights(folder, self._weights)
        write_json(folder / "latents.json", asdict(self.latents))

    def read_state(self, folder: Path) -> None:
        self._weights = read_weights(folder)
        self.latents = parse(Latents, read_json(folder / "latents.json"), f"{folder / 'latents.json'}: ")

    @property
    def _units(self) -> list[int]:
        return [factor.unit for factor in self.latents.factors]

    def _build(self) -> "Autoencoder":
        from deltabmi.models.ecg.autoencoder import Autoencoder

        return Autoencoder(len(self.leads), self.factors, self.channels, self.hidden)

    def _trained(self) -> "Autoencoder":
        set_weights(network := self._build(), self._weights)
        return network.eval()

    def _encode(self, network: "Autoencoder", rows: np.ndarray) -> pd.DataFrame:
        import torch

        from deltabmi.models.ecg.batches import beat_tensors

        beats, rates = beat_tensors(rows)
        with torch.inference_mode():
            mean, _ = network.encode(beats, rates)
            error = 1000 * (network.decode(mean, rates) - beats).square().mean((1, 2)).sqrt()
        return pd.DataFrame(
            torch.column_stack([mean[:, self._units], rates, error]).double().numpy(), columns=self.columns
        )
