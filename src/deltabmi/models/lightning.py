"""The adapter that fits any Lightning module: best weights, early stopping, progress and resuming.

A module adds a row for each validation example to `validated`, and at the epoch's end turns `take_validated()` into
`epoch_metrics`, with `val/loss` among them.
"""

import logging
import math
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from deltabmi.errors import DeltaBMIError
from deltabmi.files import whole
from deltabmi.models.base import Job, unheeded
from deltabmi.models.distributed import Placed, joined
from deltabmi.models.hardware import Hardware, choose_hardware
from deltabmi.models.ranks import Rank, team

log = logging.getLogger(__name__)

WARM_UP = 0.1  # share of all steps


class Batches(Protocol):
    """Batches that depend only on the seed and `epoch`, so that a resumed run sees what an unbroken one does."""

    epoch: int
    rows: np.ndarray

    @property
    def batch_size(self) -> int: ...

    def share(self, part: slice) -> "Batches":
        """One process's part: of each training batch, or of the validation examples."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Module(pl.LightningModule):
    epoch_metrics: dict[str, float]

    def __init__(self) -> None:
        super().__init__()
        self.validated: list[torch.Tensor] = []

    def compile_networks(self) -> None:
        """Apply torch.compile in place, leaving the weights' names as they are."""

    def take_validated(self) -> torch.Tensor:
        """The rows of all processes, each example once."""
        own, self.validated = torch.cat(self.validated), []
        if self.trainer.world_size == 1:
            return own
        parts: list[Any] = [None] * self.trainer.world_size
        torch.distributed.all_gather_object(parts, own.cpu())
        return torch.cat(parts).to(own.device)


def one_cycle(optimizer: torch.optim.Optimizer, steps: int) -> dict[str, Any]:
    """For `configure_optimizers`: a rate that rises briefly and then falls to zero."""

    def share(step: int) -> float:
        return min(1.0, (step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - WARM_UP))

    cycle = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}


def fit_module(module: Module, train: Batches, val: Batches, epochs: int, patience: int, job: Job) -> pd.DataFrame:
    """Leave the module with the weights of its best validation epoch, and return one row per epoch."""
    hardware = choose_hardware(job.trainer)
    seen = _Epochs(patience, job)
    if stored := _read_checkpoint(seen.checkpoint):
        seen.load_state_dict(stored["callbacks"][seen.state_key])
        log.info("Resuming after epoch %d", len(seen.curve))
        for row in seen.curve:
            job.on_epoch(row)

    if len(seen.curve) < epochs and not seen.should_stop():
        _require_enough(train, val, hardware.count * job.trainer.nodes)
        fit = partial(_fit, module, train, val, epochs, hardware, bool(stored))
        silent = _Epochs(patience, replace(job, on_epoch=unheeded, start=None))
        with team(partial(fit, silent), hardware.count, job.trainer.nodes, job.trainer.threads) as first:
            fit(seen, first)
    if seen.interruption:
        raise seen.interruption
    if not seen.best_weights:
        raise DeltaBMIError("Training diverged: the validation loss is not a number. Lower model.learning_rate.")
    module.load_state_dict(seen.best_weights)
    return pd.DataFrame(seen.curve)


def _require_enough(train: Batches, val: Batches, processes: int) -> None:
    most = min(len(val.rows), len(train.rows) // 4, train.batch_size // 4)
    if processes > max(1, most):
        raise DeltaBMIError(
            f"{processes} devices need at least {4 * processes} examples in a batch, and {processes} for validation. "
            "Raise model.batch_size, or lower trainer.devices."
        )


def _fit(
    module: Module,
    train: Batches,
    val: Batches,
    epochs: int,
    hardware: Hardware,
    resume: bool,
    seen: "_Epochs",
    rank: Rank,
) -> None:
    seen.batches = train.share(rank.part)
    loaders: list[Any] = [seen.batches, val.share(rank.part)]
    if hardware.device == "cuda":
        loaders = [_Pinned(batches) for batches in loaders]
    if seen.job.trainer.compile:
        module.compile_networks()
    with _quiet_lightning(), joined(rank, hardware.device) as strategy:
        pl.Trainer(
            accelerator=hardware.device,
            devices=rank.devices,
            num_nodes=rank.nodes,
            strategy=strategy,
            precision="bf16-mixed" if hardware.bf16 else "32-true",
            max_epochs=epochs,
            callbacks=[seen],
            plugins=[_WholeCheckpoints(), Placed(rank)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        ).fit(module, loaders[0], loaders[1], ckpt_path=seen.checkpoint if resume else None, weights_only=True)


@dataclass(frozen=True)
class _Pinned:
    """The next batch is cut and pinned in a thread, so that the GPU waits for neither the disk nor the copy."""

    batches: Batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        pinned = ([tensor.pin_memory() for tensor in batch] for batch in self.batches)
        with ThreadPoolExecutor(
            1, initializer=torch.cuda.set_device, initargs=(torch.cuda.current_device(),)
        ) as thread:
            coming = thread.submit(next, pinned, None)
            while batch := coming.result():
                coming = thread.submit(next, pinned, None)
                yield batch


class _Epochs(pl.Callback):
    """Keeps the curve and the best weights inside the checkpoint, so that the three cannot disagree."""

    batches: Batches

    def __init__(self, patience: int, job: Job) -> None:
        self.patience, self.job, self.checkpoint = patience, job, job.workspace / "last.ckpt"
        self.interruption: Exception | None = None
        self.curve: list[dict[str, float]] = []
        self.best_weights: dict[str, torch.Tensor] = {}
        self.best_epoch, self.best_loss = 0, math.inf

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("curve", "best_weights", "best_epoch", "best_loss")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def should_stop(self) -> bool:
        limit = self.job.trainer.max_minutes
        out_of_time = bool(limit and self.curve and self.curve[-1]["seconds"] >= 60 * limit)
        return out_of_time or len(self.curve) - self.best_epoch >= self.patience

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self.batches.epoch = trainer.strategy.broadcast(len(self.curve))

    def on_train_epoch_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        torch.manual_seed(self.job.seed * 100_003 + trainer.current_epoch + trainer.global_rank * 50_021)
        self.started, self.cpu_started = time.perf_counter(), time.process_time()
        self.loss = torch.zeros((), device=pl_module.device)
        self.name = f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        hidden = None if log.isEnabledFor(logging.INFO) else True
        self.bar = tqdm(total=len(self.batches), desc=self.name, unit=" batches", disable=hidden, leave=False)

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.job.trainer.compile:  # its shapes would be compiled too, for a few batches
            torch.compiler.set_stance("force_eager")

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.job.trainer.compile:
            torch.compiler.set_stance("default")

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
            "train/loss": trainer.strategy.reduce(self.loss).item() / len(self.batches),
            **pl_module.epoch_metrics,
        }
        self.curve.append(row)
        self.batches.epoch = len(self.curve)
        if row["val/loss"] < self.best_loss:
            self.best_epoch, self.best_loss = len(self.curve), row["val/loss"]
            self.best_weights = {name: value.cpu().clone() for name, value in pl_module.state_dict().items()}
        trainer.save_checkpoint(self.checkpoint, weights_only=False)
        shown = ", ".join(f"{name} {round(value, 3):g}" for name, value in row.items() if "/" in name)
        log.info("%s, %.0f s: %s", self.name, row["seconds"], shown)
        try:
            self.job.on_epoch(row)
        except Exception as error:  # it is raised once every process has stopped
            self.interruption = error
        trainer.should_stop = trainer.strategy.broadcast(bool(self.interruption) or self.should_stop())


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own save goes through the temporary folder, which is a copy across file systems."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with whole(Path(path)) as file:
            torch.save(checkpoint, file)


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
