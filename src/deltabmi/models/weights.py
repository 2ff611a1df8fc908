"""A network's weights as plain arrays, which are stored and loaded without running any code."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deltabmi.errors import DeltaBMIError

if TYPE_CHECKING:
    from torch import nn

Weights = dict[str, np.ndarray]
FILE = "weights.safetensors"


def weights_of(network: "nn.Module") -> Weights:
    return {name: value.cpu().contiguous().numpy() for name, value in network.state_dict().items()}


def set_weights(network: "nn.Module", weights: Weights) -> None:
    import torch

    try:
        network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    except RuntimeError:
        raise DeltaBMIError("The run's weights do not fit its model/model.json. Restore both from a copy.") from None


def count_weights(weights: Weights) -> int:
    return sum(value.size for name, value in weights.items() if name.endswith((".weight", ".bias")))


def write_weights(folder: Path, weights: Weights) -> None:
    from safetensors.numpy import save

    (folder / FILE).write_bytes(save(weights))


def read_weights(folder: Path) -> Weights:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(folder / FILE)
    except SafetensorError as error:
        raise DeltaBMIError(f"{folder / FILE} is damaged ({error}). Restore it from a copy.") from None
