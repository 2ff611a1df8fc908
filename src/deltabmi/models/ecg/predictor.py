"""Runs trained networks, without Lightning."""

import numpy as np
import torch

from deltabmi.models.base import Trainer
from deltabmi.models.ecg.batches import batch_size_for
from deltabmi.models.ecg.ensemble import Ensemble
from deltabmi.models.ecg.network import ResNet
from deltabmi.models.hardware import choose_hardware
from deltabmi.models.weights import Weights, set_weights


class Predictor:
    def __init__(self, ensemble: Ensemble, weights: Weights, trainer: Trainer) -> None:
        set_weights(ensemble, weights)
        self.hardware = choose_hardware(trainer)
        for network in ensemble.networks:
            assert isinstance(network, ResNet)
            network.fold_batch_norms()
        self.ensemble = ensemble.to(self.hardware.device)

    def __call__(self, signals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Predictions for `rows` of recordings × leads × samples."""
        predicted, size = np.empty(len(rows)), batch_size_for(signals.shape[-1])
        with torch.inference_mode(), self.hardware.autocast():
            for start in range(0, len(rows), size):
                batch = torch.from_numpy(signals[rows[start : start + size]]).to(self.hardware.device)
                predicted[start : start + size] = self.ensemble(batch).cpu().numpy()
        return predicted
