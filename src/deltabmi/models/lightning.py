"""The adapter that fits any Lightning module: best weights, early stopping, progress and resuming.

A module must put its validation results into `epoch_metrics`, with `val/loss` among them.
"""

import logging
import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from deltabmi.errors import DeltaBMIError
from deltabmi.files import whole
from deltabmi.models.base import Job
from deltabmi.models.hardware import choose_hardware

log = logging.getLogger(__name__)

WARM_UP = 0.1  # share of all steps


class Batches(Protocol):
    """Batches that depend only on the seed and `epoch`, so that a resumed run sees what an unbroken one does."""

    epoch: int

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Module(pl.LightningModule):
    epoch_metrics: dict[str, float]


def one_cycle(optimizer: torch.optim.Optimizer, steps: int) -> dict[str, Any]:
    """For `configure_optimizers`: a rate that rises briefly and then falls to zero."""

    def share(step: int) -> float:
        return min(1.0, (step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - WARM_UP))

    cycle = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}


def fit_module(module: Module, train: Batches, val: Batches, epochs: int, patience: int, job: Job) -> pd.DataFrame:
    """Leave the module with the weights of its best validation epoch, and return one row per epoch."""
    hardware = choose_hardware(job.trainer)
    checkpoint = job.workspace / "last.ckpt"
    epochs_seen = _Epochs(train, patience, job, checkpoint)
    if stored := _read_checkpoint(checkpoint):
        epochs_seen.load_state_dict(stored["callbacks"][epochs_seen.state_key])
        log.info("Resuming after epoch %d", len(epochs_seen.curve))
        for row in epochs_seen.curve:
            job.on_epoch(row)

    if not epochs_seen.should_stop():
        with _quiet_lightning():
            pl.Trainer(
                accelerator=hardware.device,
                devices=1,
                precision="bf16-mixed" if hardware.bf16 else "32-true",
                max_epochs=epochs,
                callbacks=[epochs_seen],
                plugins=[_WholeCheckpoints(), LightningEnvironment()],
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                num_sanity_val_steps=0,
            ).fit(module, train, val, ckpt_path=checkpoint if stored else None, weights_only=True)
    if not epochs_seen.best_weights:
        raise DeltaBMIError("Training diverged: the validation loss is not a number. Lower model.learning_rate.")
    module.load_state_dict(epochs_seen.best_weights)
    return pd.DataFrame(epochs_seen.curve)


class _Epochs(pl.Callback):
    """Keeps the curve and the best weights inside the checkpoint, so that the three cannot disagree."""

    def __init__(self, batches: Batches, patience: int, job: Job, checkpoint: Path) -> None:
        self.batches, self.patience, self.job, self.checkpoint = batches, patience, job, checkpoint
        self.curve: list[dict[str, float]] = []
        self.best_weights: dict[str, torch.Tensor] = {}
        self.best_epoch, self.best_loss = 0, math.inf

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("curve", "best_weights", "best_epoch", "best_loss")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)
        self.batches.epoch = len(self.curve)

    def should_stop(self) -> bool:
        limit = self.job.trainer.max_minutes
        out_of_time = bool(limit and self.curve and self.curve[-1]["seconds"] >= 60 * limit)
        return out_of_time or len(self.curve) - self.best_epoch >= self.patience

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        torch.manual_seed(self.job.seed * 100_003 + trainer.current_epoch)
        self.started, self.cpu_started = time.perf_counter(), time.process_time()
        self.loss = torch.zeros((), device=pl_module.device)
        self.name = f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        self.bar = tqdm(total=len(self.batches), desc=self.name, unit=" batches", disable=None, leave=False)

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, *_: Any) -> None:
        self.loss += outputs["loss"].detach()
        self.bar.update()

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, Module)
        self.bar.close()
        before = self.curve[-1] if self.curve else {}
        row = {
            "epoch": trainer.current_epoch + 1,
            "seconds": before.get("seconds", 0) + time.perf_counter() - self.started,
            "cpu_seconds": before.get("cpu_seconds", 0) + time.process_time() - self.cpu_started,
            "train/loss": self.loss.item() / len(self.batches),
            **pl_module.epoch_metrics,
        }
        self.curve.append(row)
        self.batches.epoch = len(self.curve)
        if row["val/loss"] < self.best_loss:
            self.best_epoch, self.best_loss = len(self.curve), row["val/loss"]
            self.best_weights = {name: value.cpu().clone() for name, value in pl_module.state_dict().items()}
        trainer.should_stop = self.should_stop()
        trainer.save_checkpoint(self.checkpoint, weights_only=False)
        shown = ", ".join(f"{name} {round(value, 3):g}" for name, value in row.items() if "/" in name)
        log.info("%s, %.0f s: %s", self.name, row["seconds"], shown)
        self.job.on_epoch(row)


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own save goes through the temporary folder, which is a copy across file systems."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with whole(Path(path)) as partial:
            torch.save(checkpoint, partial)


def _read_checkpoint(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # torch reports a damaged archive through many exception types
        log.warning("%s is damaged, so training starts again from the first epoch.", path)
        return None


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its advice concerns options that our users do not set."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        yield
