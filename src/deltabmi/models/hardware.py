"""Chooses device and precision from the hardware."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from deltabmi.errors import DeltaBMIError
from deltabmi.models.base import Trainer

CPU_PROCESSES = 2


@dataclass(frozen=True)
class Hardware:
    device: str
    bf16: bool
    count: int  # of devices to train on, on each node

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.bf16)


def choose_hardware(trainer: Trainer) -> Hardware:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = next(name for name in available if available[name]) if trainer.device == "auto" else trainer.device
    if not available[device]:
        raise DeltaBMIError(f"trainer.device={device}, but torch finds no such device. Use trainer.device=auto.")
    if trainer.threads:
        torch.set_num_threads(trainer.threads)
    present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(device)
    count = trainer.devices or present or CPU_PROCESSES
    if present and count > present:
        raise DeltaBMIError(f"trainer.devices={count}, but torch finds {present}. Use trainer.devices=null for all.")
    bf16 = has_fast_bf16(device) if trainer.precision == "auto" else trainer.precision == "bf16"
    return Hardware(device, bf16, count)


def has_fast_bf16(device: str) -> bool:
    """Only where it is built in: emulated bf16 is many times slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))
