"""A 1-D residual network, after Ribeiro et al. (2020).

Tensors are batch × channels × 1 × samples in channels-last order: 2-D convolutions in that layout run
faster than Conv1d, which reorders its memory at every call.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from deltabmi.models.ecg.convolution import Convolution
from deltabmi.models.ecg.matrices import with_eigenvalues

KNEE_MV = 0.1
SLOPE_GAIN = 3.0


class ResNet(nn.Module):
    """Maps batch × leads × samples, in millivolts, to batch × outputs."""

    def __init__(
        self,
        leads: int,
        samples: int,
        outputs: int,
        *,
        blocks: Sequence[tuple[int, int]],
        kernel: int,
        stem: tuple[int, int],
        stride_first: bool,
        dropout: float,
        compand: bool,
        head: Literal["mean", "flatten"],
    ) -> None:
        """`blocks` holds (channels, stride) of each block, and `stem` the (kernel, stride) of the first layer."""
        super().__init__()
        widths = [channels for channels, _ in blocks]
        self.compander = Compander(leads) if compand else None
        self.stem = nn.Sequential(
            Convolution(leads * (4 if compand else 1), widths[0], *stem), nn.BatchNorm2d(widths[0])
        )
        self.blocks = nn.ModuleList(
            Block(before, channels, kernel, stride, stride_first, dropout)
            for before, (channels, stride) in zip([widths[0], *widths], blocks, strict=False)
        )
        self.flatten = head == "flatten"
        steps = samples // (stem[1] * math.prod(stride for _, stride in blocks))
        self.head = nn.Linear(widths[-1] * (steps if self.flatten else 1), outputs)
        self.forget_target()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forget_target(self) -> None:
        """Outputs are standardised, so the network then predicts the training mean."""
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, signal: Tensor) -> Tensor:
        # bf16 keeps under three digits: too few for the differences between leads, or for the output.
        with torch.autocast(signal.device.type, enabled=False):
            x = signal.transpose(1, 2).contiguous().float()
            x = self.compander(x) if self.compander else x
        x = skip = self.stem(x.unsqueeze(1).permute(0, 3, 1, 2))
        for block in self.blocks:
            x, skip = block(x, skip)
        with torch.autocast(signal.device.type, enabled=False):
            return self.head(x.float().flatten(1) if self.flatten else x.float().mean((2, 3)))

    def fold_batch_norms(self) -> None:
        """Merge each batch norm that follows a convolution into it. The network can then only predict."""
        for pair in [module for module in self.eval().modules() if isinstance(module, nn.Sequential)]:
            pair[0], pair[1] = fuse_conv_bn_eval(pair[0], pair[1]), nn.Identity()  # type: ignore[type-var,arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Block(nn.Module):
    def __init__(
        self, before: int, channels: int, kernel: int, stride: int, stride_first: bool, dropout: float
    ) -> None:
        super().__init__()
        first, second = (stride, 1) if stride_first else (1, stride)
        self.first = nn.Sequential(Convolution(before, channels, kernel, first), nn.BatchNorm2d(channels))
        self.second = Convolution(channels, channels, kernel, second)
        self.norm = nn.BatchNorm2d(channels)
        self.pool = nn.MaxPool2d((1, stride)) if stride > 1 else nn.Identity()
        self.widen = Convolution(before, channels, 1, 1) if before != channels else nn.Identity()
        self.dropout = dropout

    def forward(self, x: Tensor, skip: Tensor) -> tuple[Tensor, Tensor]:
        skip = self.second(self._activate(self.first(x))).add_(self.widen(self.pool(skip)))
        return self._activate(self.norm(skip)), skip

    def _activate(self, x: Tensor) -> Tensor:
        x = x.relu_()
        return dropout(x, self.dropout) if self.training and self.dropout else x


class Compander(nn.Module):
    """Four log-compressed views of the leads: as they are and decorrelated, and the slopes of both.

    Neighbouring leads are nearly copies of each other, and body build shows in what little they do not share.
    The maps are the same for every recording, so voltage is kept.
    """

    mixing: Tensor

    def __init__(self, leads: int) -> None:
        super().__init__()
        self.register_buffer("mixing", torch.zeros(leads, 2 * leads))

    def scale_to(self, signals: Tensor) -> None:
        """From training recordings, recordings × leads × samples."""
        samples = signals.transpose(1, 2).flatten(0, 1).double().clamp(-2, 2)
        # The floor keeps leads that are sums of others (III, aVR) from having their rounding error blown up.
        whitening = with_eigenvalues(samples.T @ samples / len(samples), lambda v: v.clamp(min=0.01**2).rsqrt())
        self.mixing.copy_(torch.cat([torch.eye(len(whitening)) / KNEE_MV, whitening], dim=1))

    def forward(self, x: Tensor) -> Tensor:
        x = x @ self.mixing
        x = torch.cat([x, torch.diff(x, dim=1, prepend=x[:, :1]).mul_(SLOPE_GAIN)], dim=2)
        return x.abs().add_(1).log_().copysign_(x)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout at `rate` rounded to 1/256. On a CPU, one random byte per value is far cheaper than torch's draw."""
    if x.device.type != "cpu":
        return functional.dropout(x, rate)
    threshold = min(round(256 * rate), 255)
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    keep = words.view(torch.uint8)[: x.numel()].ge_(threshold).as_strided(x.shape, x.stride())
    return x * keep.to(x.dtype).mul_(256 / (256 - threshold))
