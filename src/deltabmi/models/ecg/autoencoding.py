"""The Lightning module of the VAE: the annealed loss, augmentation and what is logged."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from deltabmi.models.ecg.autoencoder import Autoencoder, divergence
from deltabmi.models.ecg.vae import ACTIVE_SD, NOISE_MV
from deltabmi.models.lightning import Module, one_cycle

if TYPE_CHECKING:
    from deltabmi.models.ecg.vae import BeatVae


class Autoencoding(Module):
    def __init__(self, network: Autoencoder, options: "BeatVae", steps: int) -> None:
        super().__init__()
        self.network, self.options, self.steps = network, options, steps

    def compile_networks(self) -> None:
        vars(self.network).update({name: torch.compile(getattr(self.network, name)) for name in ("encode", "decode")})

    def training_step(self, batch: tuple[Tensor, Tensor], _: int) -> Tensor:
        beats, rates = self._augmented(*batch)
        mean, log_sd = self.network.encode(beats, rates)
        decoded = self.network.decode(mean + log_sd.exp() * torch.randn_like(mean), rates)
        beta = self.options.beta * min(1, (self.global_step + 1) / (1 + self.options.anneal * self.steps))
        return self._loss(decoded - beats, divergence(mean, log_sd).sum(1), beta).mean()

    def validation_step(self, batch: tuple[Tensor, Tensor], _: int) -> None:
        """At the full β throughout, so that epochs can be compared."""
        beats, rates = batch
        mean, log_sd = self.network.encode(beats, rates)
        errors, kl = self.network.decode(mean, rates) - beats, divergence(mean, log_sd).sum(1)
        per_beat = [self._loss(errors, kl, self.options.beta), errors.square().mean((1, 2)), kl, mean]
        self.validated.append(torch.column_stack(per_beat))

    def on_validation_epoch_end(self) -> None:
        seen = self.take_validated()
        loss, squared, kl = seen[:, :3].mean(0).tolist()
        active = int((seen[:, 3:].std(0) > ACTIVE_SD).sum())
        self.epoch_metrics = {
            "val/loss": loss,
            "val/error_uv": 1000 * squared**0.5,
            "val/kl": kl,
            "val/active_factors": active,
        }

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0)

    def configure_optimizers(self) -> Any:
        rate, decay = self.options.learning_rate, self.options.weight_decay
        optimizer = torch.optim.AdamW(self.parameters(), rate, (0.9, 0.99), weight_decay=decay, fused=True)
        return one_cycle(optimizer, self.steps)

    def _augmented(self, beats: Tensor, rates: Tensor) -> tuple[Tensor, Tensor]:
        """Voltages add and scale, so mixed and scaled beats are still much like real ones."""
        share = self.options.mixing * torch.rand_like(rates)
        beats, rates = beats.lerp(beats.roll(1, 0), share[:, None, None]), rates.lerp(rates.roll(1), share)
        log_gain = torch.randn_like(beats[:, :, :1]) + torch.randn_like(beats[:, :1, :1])
        return beats * (self.options.gain_sd * log_gain).exp(), rates

    def _loss(self, errors: Tensor, kl: Tensor, beta: float) -> Tensor:
        """For each beat, in nats a sample."""
        return (self.network.weighting @ errors / NOISE_MV).square().mean((1, 2)) / 2 + beta * kl / errors[0].numel()
