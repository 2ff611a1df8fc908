"""The Lightning module of the ResNet: loss, augmentation, optimiser and schedule."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from deltabmi.models.ecg.ensemble import Ensemble, pad_to
from deltabmi.models.lightning import Module, one_cycle
from deltabmi.stats.accuracy import accuracy

if TYPE_CHECKING:
    from deltabmi.models.ecg.resnet import ResNetRegressor

AUGMENTED = 0.8  # share of all steps
PLATEAU_EPOCHS = 7
HUBER_SDS = 2.0  # any lower, and a skewed target such as BMI is predicted too low on average


class Regression(Module):
    def __init__(self, ensemble: Ensemble, options: "ResNetRegressor", steps: int) -> None:
        super().__init__()
        self.ensemble, self.options, self.steps = ensemble, options, steps

    def compile_networks(self) -> None:
        for network in self.ensemble.networks:
            network.compile()

    def training_step(self, batch: tuple[Tensor, Tensor], _: int) -> Tensor:
        crops, targets = pad_to(batch[0], self.ensemble.window).float(), batch[1]
        # The last steps see whole ECGs, as predictions will, so that the batch norms settle on them.
        if self.options.lead_dropout and crops.shape[2] > 1 and self.global_step < AUGMENTED * self.steps:
            crops = crops * (torch.rand(*crops.shape[:3], 1, device=self.device) >= self.options.lead_dropout)
        outputs = torch.stack([network(own) for network, own in zip(self.ensemble.networks, crops, strict=True)])
        targets = self.ensemble.standardised(targets)
        errors = (outputs - targets.nan_to_num()) * targets.isfinite()
        if self.options.loss == "huber":
            losses = 2 * functional.huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=HUBER_SDS)
        else:
            losses = errors.square()
        per_target = losses.mean((0, 1))
        return per_target[0] + self.options.side_weight * per_target[1:].sum()

    def validation_step(self, batch: tuple[Tensor, Tensor], _: int) -> None:
        self.validated.append(torch.column_stack([self.ensemble.opinions(batch[0]), batch[1][:, :1]]))

    def on_validation_epoch_end(self) -> None:
        seen = self.take_validated()
        opinions, targets = seen[:, :-1], seen[:, -1:]
        with torch.autocast(self.device.type, enabled=False):
            self.ensemble.fit_blend(opinions, targets)
        predicted, measured = torch.stack([self.ensemble.blended(opinions), targets[:, 0]]).cpu().double().numpy()
        loss = float(((predicted - measured) ** 2).mean()) / self.ensemble.scale[0].item() ** 2
        metrics = accuracy(predicted, measured)
        self.epoch_metrics = {"val/loss": loss, "val/r2": metrics["r2"], "val/mae": metrics["mae"]}
        self.log("val/loss", loss)

    def configure_optimizers(self) -> Any:
        options = self.options
        optimizer = torch.optim.AdamW(
            self.parameters(), options.learning_rate, weight_decay=options.weight_decay, fused=True
        )
        if options.schedule == "plateau":
            # torch lowers the rate on the first epoch after `patience` bad ones.
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.1, patience=PLATEAU_EPOCHS - 1)
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": plateau, "monitor": "val/loss"}}
        return one_cycle(optimizer, self.steps)
