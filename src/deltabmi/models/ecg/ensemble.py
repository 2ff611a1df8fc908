"""Networks whose outputs are averaged, and the windows of a recording that each one reads."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from deltabmi.models.ecg.network import Compander, ResNet


class Ensemble(nn.Module):
    """The networks predict standardised targets; `mean` and `scale` undo that. Target 0 is the one reported."""

    mean: Tensor
    scale: Tensor

    def __init__(self, networks: Iterable[ResNet], outputs: int, window: int, windows_each: int) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.window, self.windows_each = window, windows_each
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("scale", torch.ones(outputs))

    def fit_scales(self, signals: Tensor, targets: Tensor) -> None:
        """Set all that is measured once on the training data, before the first step."""
        self.mean.copy_(targets.nanmean(0).nan_to_num())
        spread = (targets - self.mean).square().nanmean(0).sqrt()
        self.scale.copy_(torch.where(spread > 0, spread, 1.0))
        for compander in self.modules():
            if isinstance(compander, Compander):
                compander.fit(signals)

    def forward(self, signals: Tensor) -> Tensor:
        """The target for whole recordings, batch × leads × samples.

        The networks take turns along the recording, so that together they cover it at little cost.
        """
        signals = pad_to(signals.float(), self.window)
        count = len(self.networks)
        starts = torch.linspace(0, signals.shape[-1] - self.window, count * self.windows_each).round().int().tolist()
        outputs = []
        for member, network in enumerate(self.networks):
            windows = torch.cat([signals[..., start : start + self.window] for start in starts[member::count]])
            outputs.append(network(windows)[:, 0].view(self.windows_each, -1))
        return torch.cat(outputs).mean(0) * self.scale[0] + self.mean[0]


def pad_to(signals: Tensor, window: int) -> Tensor:
    """Zeros on both sides of recordings shorter than the window."""
    lacking = window - signals.shape[-1]
    return functional.pad(signals, (lacking // 2, lacking - lacking // 2)) if lacking > 0 else signals
