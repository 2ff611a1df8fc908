"""The VAE's network: convolutions, beside a linear shortcut that starts as principal components.

The shortcut lets a few thousand beats suffice, and starts each factor on a separate direction. Both halves are
told the heart rate, so no factor is spent on it and it can be explained as a feature of its own.
"""

import torch
from torch import Tensor, nn

from deltabmi.ecg.beats import BEAT_SAMPLES
from deltabmi.models.ecg.matrices import with_eigenvalues

COMPONENTS = 128
LAYERS = ((8, 4), (4, 2), (4, 4))  # kernel and stride
STEPS = BEAT_SAMPLES // 32


class Autoencoder(nn.Module):
    """Beats are batch × leads × samples in mV, and rates are beats a minute."""

    mean: Tensor
    weighting: Tensor  # mixes the leads into the space in which errors count, still in mV on average
    spread: Tensor
    basis: Tensor
    sizes: Tensor
    log_rate: Tensor  # mean and SD

    def __init__(self, leads: int, factors: int, channels: tuple[int, int, int], hidden: int) -> None:
        super().__init__()
        layers = list(zip((leads, *channels), channels, LAYERS, strict=False))
        down, up = nn.Sequential(), nn.Sequential()
        for before, after, (kernel, stride) in layers:
            shape = (1, kernel), (1, stride), (0, (kernel - stride) // 2)
            down += nn.Sequential(nn.Conv2d(before, after, *shape), nn.SiLU())
            up = nn.Sequential(nn.SiLU(), nn.ConvTranspose2d(after, before, *shape)) + up
        self.down, flat = down.append(nn.Flatten()), channels[-1] * STEPS
        self.posterior = nn.Sequential(
            nn.Linear(flat + COMPONENTS + 1, hidden), nn.SiLU(), nn.Linear(hidden, 2 * factors)
        )
        self.expand = nn.Sequential(nn.Linear(factors + 1, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU())
        self.up = nn.Sequential(nn.Linear(hidden, flat), nn.Unflatten(1, (channels[-1], 1, STEPS))) + up
        self.shortcut_in = nn.Linear(COMPONENTS, factors, bias=False)
        self.shortcut_out = nn.Linear(factors + 1 + hidden, COMPONENTS)
        buffers = {"mean": (leads, BEAT_SAMPLES), "weighting": (leads, leads), "spread": (), "log_rate": (2,)}
        for name, size in (buffers | {"basis": (leads * BEAT_SAMPLES, COMPONENTS), "sizes": (COMPONENTS,)}).items():
            self.register_buffer(name, torch.zeros(size))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def start_from(self, beats: Tensor, rates: Tensor, whitening: float) -> None:
        """Measure the training beats, and set the weights so that the network is their PCA."""
        self.mean.copy_(beats.mean(0))
        self.log_rate.copy_(torch.stack([rates.log().mean(), rates.log().std().clamp(min=0.01)]))
        samples = beats.transpose(1, 2).flatten(0, 1).double()
        # The floor is for leads that are sums of others.
        self.weighting.copy_(
            with_eigenvalues(samples.T @ samples, lambda v: (v / v.mean()).clamp(min=1e-3) ** (-whitening / 2))
        )
        self.spread.copy_((self.weighting @ (beats - self.mean)).std())

        # With as many components as beats, the stored basis would hold each of them.
        count = min(COMPONENTS, len(beats) // 2)
        _, singular, basis = torch.pca_lowrank(self.standardise(beats).flatten(1), count, center=False, niter=4)
        sd = (singular / len(beats) ** 0.5).clamp(min=1e-3)
        self.basis[:, :count] = basis
        self.sizes.fill_(1)[:count] = (sd * sd[0]).sqrt() / 4  # between equal and natural sizes, for Adam's sake

        for layer in (self.posterior[-1], self.up[-1], self.shortcut_in, self.shortcut_out):
            for weights in layer.parameters():
                weights.zero_()
        factors = self.shortcut_in.out_features
        self.get_parameter("posterior.2.bias")[factors:] = -2
        used = min(factors, count)
        self.shortcut_in.weight.diagonal()[:used] = (self.sizes[:count] / sd)[:used]
        self.shortcut_out.weight.diagonal()[:used] = (sd / self.sizes[:count])[:used]

    def standardise(self, beats: Tensor) -> Tensor:
        return self.weighting @ (beats - self.mean) / self.spread

    def encode(self, beats: Tensor, rates: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log SD of each factor."""
        x = self.standardise(beats)
        components = x.flatten(1) @ self.basis / self.sizes
        features = self.down(x.unsqueeze(2).contiguous(memory_format=torch.channels_last))
        mean, log_sd = self.posterior(torch.cat([features, components, self._rate(rates)], dim=1)).chunk(2, dim=1)
        return mean + self.shortcut_in(components), log_sd.clamp(max=4)

    def decode(self, factors: Tensor, rates: Tensor) -> Tensor:
        given = torch.cat([factors, self._rate(rates)], dim=1)
        hidden = self.expand(given)
        linear = self.shortcut_out(torch.cat([given, hidden], dim=1)) * self.sizes @ self.basis.T
        x = self.up(hidden).squeeze(2) + linear.view(len(factors), -1, BEAT_SAMPLES)
        return torch.linalg.inv(self.weighting) @ x * self.spread + self.mean

    def _rate(self, rates: Tensor) -> Tensor:
        return ((rates.log() - self.log_rate[0]) / self.log_rate[1]).unsqueeze(1)


def divergence(mean: Tensor, log_sd: Tensor) -> Tensor:
    """KL from the standard normal prior in nats, for each beat and factor."""
    return (mean.square() + (2 * log_sd).exp() - 1) / 2 - log_sd
