"""Networks whose outputs are averaged, and the windows of a recording that each one reads."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from deltabmi.models.ecg.network import Compander, ResNet
from deltabmi.models.ecg.spatial import SpatialRidge

USUAL_BLEND, BLEND_SD = (0.8, 0.25), 0.1  # of the networks and the ridge; both shrink, so they sum to over 1


class Ensemble(nn.Module):
    """The networks predict standardised targets; `mean` and `scale` undo that. Target 0 is the one reported."""

    mean: Tensor
    scale: Tensor
    blend: Tensor

    def __init__(
        self, networks: Iterable[ResNet], ridge: SpatialRidge | None, outputs: int, window: int, windows_each: int
    ) -> None:
        super().__init__()
        self.networks, self.ridge = nn.ModuleList(networks), ridge
        self.window, self.windows_each = window, windows_each
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("scale", torch.ones(outputs))
        self.register_buffer("blend", torch.tensor(USUAL_BLEND if ridge else (1.0,)))

    def scale_inputs(self, sample: Tensor) -> None:
        """From some training recordings, before the first step."""
        for part in self.modules():
            if isinstance(part, Compander | SpatialRidge):
                part.scale_to(sample)

    def aim_at(self, targets: Tensor) -> None:
        """Take these targets' scale, and forget the answers for any earlier ones."""
        self.mean.copy_(targets.nanmean(0).nan_to_num())
        spread = (targets - self.mean).square().nanmean(0).sqrt()
        self.scale.copy_(torch.where(spread > 0, spread, 1.0))
        for part in self.modules():
            if isinstance(part, ResNet | SpatialRidge):
                part.forget_target()

    def fit_ridge(self, recordings: Iterable[tuple[Tensor, Tensor]]) -> None:
        if self.ridge:
            self.ridge.fit((signals, self.standardised(known)[:, 0]) for signals, known in recordings)

    def standardised(self, targets: Tensor) -> Tensor:
        return (targets - self.mean) / self.scale

    def fit_blend(self, opinions: Tensor, targets: Tensor) -> None:
        """Move the blend from its usual value as far as these validation recordings support."""
        if self.ridge:
            usual = opinions.new_tensor(USUAL_BLEND)
            errors = self.standardised(targets)[:, 0] - opinions @ usual
            prior = torch.diag(torch.ones_like(usual)) * errors.square().mean() / BLEND_SD**2
            shift = torch.linalg.solve_ex(opinions.T @ opinions + prior, opinions.T @ errors).result
            # Validation may weigh what was learned, but not turn it round.
            self.blend.copy_((usual + shift).clamp(min=0))

    def forward(self, signals: Tensor) -> Tensor:
        """The target for whole recordings, batch × leads × samples."""
        return self.blended(self.opinions(signals))

    def blended(self, opinions: Tensor) -> Tensor:
        return (opinions * self.blend).sum(1) * self.scale[0] + self.mean[0]

    def opinions(self, signals: Tensor) -> Tensor:
        """The networks' mean, then the ridge's. They take turns along the recording, and so cover it at little cost."""
        padded, count = pad_to(signals.float(), self.window), len(self.networks)
        starts = torch.linspace(0, padded.shape[-1] - self.window, count * self.windows_each).round().int().tolist()
        outputs = []
        for member, network in enumerate(self.networks):
            windows = torch.cat([padded[..., start : start + self.window] for start in starts[member::count]])
            outputs.append(network(windows)[:, 0].view(self.windows_each, -1))
        return torch.column_stack([torch.cat(outputs).mean(0), *([self.ridge(signals)] if self.ridge else [])])


def pad_to(signals: Tensor, window: int) -> Tensor:
    """Zeros on both sides of recordings shorter than the window."""
    lacking = window - signals.shape[-1]
    return functional.pad(signals, (lacking // 2, lacking - lacking // 2)) if lacking > 0 else signals
