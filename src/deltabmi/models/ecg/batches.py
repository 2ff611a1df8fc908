"""Batches cut straight from the memory-mapped cache."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from deltabmi.ecg.cache import Signals

SAMPLES_PER_BATCH = 64_000  # per lead; keeps a batch's activations near the CPU's caches


@dataclass
class Recordings:
    """Whole recordings in order, with their targets."""

    signals: Signals
    rows: np.ndarray
    targets: np.ndarray
    epoch: int = 0

    @property
    def batch_size(self) -> int:
        return batch_size_for(self.signals.dtype.shape[1])

    def share(self, part: slice) -> "Recordings":
        return replace(self, rows=self.rows[part], targets=self.targets[part].copy())

    def __len__(self) -> int:
        return -(-len(self.rows) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        store, size = self.signals.open(), self.batch_size
        for start in range(0, len(self.rows), size):
            batch = slice(start, start + size)
            yield torch.from_numpy(store[self.rows[batch]]), torch.from_numpy(self.targets[batch])


@dataclass
class Crops:
    """Random crops, members × batch × leads × samples. Each member gets its own order and positions."""

    signals: Signals
    rows: np.ndarray
    targets: np.ndarray
    window: int
    members: int
    passes: int
    batch_size: int
    seed: int
    epoch: int = 0
    part: slice = field(default_factory=lambda: slice(None))  # of each batch

    def share(self, part: slice) -> "Crops":
        return replace(self, part=part)

    def __len__(self) -> int:
        return self.passes * max(1, len(self.rows) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        crops = sliding_window_view(self.signals.open(), min(self.window, self.signals.dtype.shape[1]), axis=2)
        rng = np.random.default_rng([self.seed, self.epoch])
        for _ in range(self.passes):
            order = np.stack([rng.permutation(len(self.rows)) for _ in range(self.members)])
            for batch in range(len(self) // self.passes):
                chosen = order[:, batch * self.batch_size : (batch + 1) * self.batch_size]
                starts = rng.integers(crops.shape[2], size=chosen.shape)[:, self.part]
                chosen = chosen[:, self.part]
                yield torch.from_numpy(crops[self.rows[chosen], :, starts]), torch.from_numpy(self.targets[chosen])


@dataclass
class Beats:
    """Median beats and their heart rates: shuffled if there is a seed, otherwise in order."""

    signals: Signals
    rows: np.ndarray
    batch_size: int
    seed: int | None = None
    epoch: int = 0
    part: slice = field(default_factory=lambda: slice(None))  # of each batch

    def share(self, part: slice) -> "Beats":
        return replace(self, rows=self.rows[part]) if self.seed is None else replace(self, part=part)

    def __len__(self) -> int:
        return -(-len(self.rows) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        store = self.signals.open()
        rows = self.rows if self.seed is None else np.random.default_rng([self.seed, self.epoch]).permutation(self.rows)
        return (beat_tensors(store[batch[self.part]]) for batch in np.array_split(rows, len(self)))


def beat_tensors(rows: np.ndarray) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(rows["beat"].copy()).float(), torch.from_numpy(rows["heart_rate"].copy())


def batch_size_for(samples: int) -> int:
    return max(1, SAMPLES_PER_BATCH // samples)
