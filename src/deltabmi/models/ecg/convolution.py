"""Convolution along time. In float32 on a CPU, long kernels go through Fourier transforms of short tiles.

That takes a sixth of the multiplications for the published kernel of 17, and agrees with the direct sum to
float32 rounding. bf16 has too few digits for it, and GPU libraries choose such an algorithm themselves.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

TILE = 32  # outputs per transform
MIN_KERNEL, MIN_CHANNELS, MIN_OUTPUTS = 13, 32, 2048  # below these, the transforms cost more than they save
OUTPUTS_AT_ONCE = 8192  # keeps the spectra near the CPU's caches


class Convolution(nn.Conv2d):
    """Over batch × channels × 1 × samples; it divides the length by its stride."""

    def __init__(self, before: int, after: int, kernel: int, stride: int) -> None:
        super().__init__(before, after, (1, kernel), (1, stride), (0, max(0, (kernel - stride + 1) // 2)), bias=False)

    def forward(self, input: Tensor) -> Tensor:
        (_, kernel), (_, stride), padding = self.kernel_size, self.stride, int(self.padding[1])
        if (
            kernel < MIN_KERNEL
            or self.in_channels < MIN_CHANNELS
            or len(input) * input.shape[-1] // stride < MIN_OUTPUTS
            or input.device.type != "cpu"
            or torch.is_autocast_enabled("cpu")
        ):
            return super().forward(input)
        output = tiled_convolution(input[:, :, 0].transpose(1, 2), self.weight[:, :, 0], stride, padding)
        return (output if self.bias is None else output.add_(self.bias)).unsqueeze(1).permute(0, 3, 1, 2)


def tiled_convolution(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """As conv1d, but from and to batch × samples × channels."""
    after, before, kernel = weight.shape
    length = (x.shape[1] + 2 * padding - kernel) // stride + 1
    # With each `stride` samples side by side as channels, the stride is 1 and the kernel shorter.
    taps, wide, tiles = -(-kernel // stride), stride * before, -(-length // TILE)
    of_signal, of_kernel, back = (torch.from_numpy(matrix) for matrix in _transforms(taps))
    weight = functional.pad(weight, (0, taps * stride - kernel)).permute(2, 1, 0).reshape(taps, -1)
    kernels = (of_kernel @ weight).view(-1, wide, after)
    ending = (tiles * TILE + taps - 1) * stride - padding - x.shape[1]

    def convolve(part: Tensor) -> Tensor:
        padded = functional.pad(part, (0, 0, padding, ending)).reshape(len(part), -1, wide)
        overlapping = padded.unfold(1, TILE + taps - 1, TILE).permute(3, 0, 1, 2).flatten(1)
        products = torch.bmm((of_signal @ overlapping).view(len(kernels), -1, wide), kernels)
        return (back @ products.flatten(1)).view(TILE, len(part), tiles, after).permute(1, 2, 0, 3)

    parts = x.split(max(1, OUTPUTS_AT_ONCE // (length * stride), 128 // tiles))
    return torch.cat([convolve(part) for part in parts]).flatten(1, 2)[:, :length].contiguous()


@cache
def _transforms(taps: int) -> list[np.ndarray]:
    """Real matrices to the spectra of a tile and of a kernel, and back from their product.

    Each frequency has three rows: Gauss's way to multiply complex numbers with three real products.
    """
    size = TILE + taps - 1
    frequencies = np.arange(size // 2 + 1)[:, None]
    signal = np.exp(-2j * np.pi * frequencies * np.arange(size) / size)
    kernel = signal[:, :taps].conj()
    back = signal[:, :TILE].conj() * np.where(2 * frequencies % size, 2, 1) / size
    matrices = (
        np.concatenate([signal.real + signal.imag, signal.imag, signal.real]),
        np.concatenate([kernel.real, kernel.real + kernel.imag, kernel.imag - kernel.real]),
        np.concatenate([back.real - back.imag, -back.real, -back.imag]).T,
    )
    return [matrix.astype(np.float32) for matrix in matrices]
