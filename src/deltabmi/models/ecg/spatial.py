"""A second opinion from how the leads covary over the whole recording, which no short window can show.

It is a kernel ridge regression, by random Fourier features, on the matrix logarithm of the leads' covariance in each
of four frequency bands. It is fitted in one pass, before the networks.
"""

from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn

from deltabmi.ecg.quality import SECONDS
from deltabmi.models.ecg.matrices import with_eigenvalues

BAND_EDGES_HZ = (1, 5, 12, 25, 45)
FEATURES = 1024
BANDWIDTH, PENALTY, FLOOR = 0.8, 1.0, 1e-3


class SpatialRidge(nn.Module):
    whitening: Tensor
    projection: Tensor
    phase: Tensor
    coefficients: Tensor

    def __init__(self, leads: int) -> None:
        super().__init__()
        bands = len(BAND_EDGES_HZ) - 1
        self.register_buffer("whitening", torch.zeros(bands, leads, leads))
        self.register_buffer("projection", torch.zeros(bands * leads * (leads + 1) // 2, FEATURES))
        self.register_buffer("phase", torch.zeros(FEATURES))
        self.register_buffer("coefficients", torch.zeros(FEATURES + 1))

    def scale_to(self, sample: Tensor) -> None:
        usual = _covariances(sample).mean(0)
        # The floor is for leads that are sums of others.
        self.whitening.copy_(with_eigenvalues(usual, lambda v: v.maximum(1e-4 * v[:, -1:]).clamp(min=1e-12).rsqrt()))
        logs = self._logarithms(sample)
        spread = logs.std(0).clamp(min=0.05)[:, None] * (logs.shape[1] / BANDWIDTH) ** 0.5
        self.projection.normal_().div_(spread)
        self.phase.uniform_(0, 2 * torch.pi)

    def forget_target(self) -> None:
        self.coefficients.zero_()

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """To all training recordings, with standardised targets. It shrinks towards the coefficients that it has."""
        gram = torch.diag(torch.tensor([PENALTY] * FEATURES + [0.0], dtype=torch.float64))
        moments = torch.zeros(FEATURES + 1, dtype=torch.float64)
        for signals, targets in batches:
            features = self._features(signals).double()
            gram.addmm_(features.T, features)
            moments += features.T @ (targets.double() - features @ self.coefficients.double())
        self.coefficients.add_(torch.linalg.solve(gram, moments))

    def forward(self, signals: Tensor) -> Tensor:
        with torch.autocast(signals.device.type, enabled=False):
            return self._features(signals) @ self.coefficients

    def _logarithms(self, signals: Tensor) -> Tensor:
        # On the CPU, since not every device has eigh and the matrices are tiny.
        whitened = (self.whitening @ _covariances(signals) @ self.whitening).cpu()
        logs = with_eigenvalues(whitened, lambda v: (v.clamp(min=0) + FLOOR).log())
        rows, columns = torch.triu_indices(*logs.shape[-2:])
        return logs[..., rows, columns].flatten(1).to(signals.device)

    def _features(self, signals: Tensor) -> Tensor:
        waves = torch.cos(self._logarithms(signals) @ self.projection + self.phase) * (2 / FEATURES) ** 0.5
        return nn.functional.pad(waves, (0, 1), value=1.0)


def _covariances(signals: Tensor) -> Tensor:
    """Recordings × bands × leads × leads."""
    spectra = torch.view_as_real(torch.fft.rfft(signals.float(), norm="forward"))
    bands = [spectra[:, :, low * SECONDS : high * SECONDS].flatten(2) for low, high in pairwise(BAND_EDGES_HZ)]
    return torch.stack([band @ band.mT for band in bands], dim=1)
