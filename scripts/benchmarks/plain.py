"""The baseline: wfdb, scipy and the published network as one would first write them, in float32 Conv1d.

As a command it predicts every record below a folder: python plain.py FOLDER OUT.csv
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
import wfdb
from scipy import signal
from torch import nn

LEADS = ["I", "II", "V1", "V2", "V3", "V4", "V5", "V6"]
STAGES = [(64, 1), (128, 4), (196, 4), (256, 4), (320, 4)]


class PlainBlock(nn.Module):
    def __init__(self, before, channels, stride):
        super().__init__()
        self.first = nn.Conv1d(before, channels, 17, padding=8, bias=False)
        self.first_norm = nn.BatchNorm1d(channels)
        self.second = nn.Conv1d(channels, channels, 17, stride, (18 - stride) // 2, bias=False)
        self.norm = nn.BatchNorm1d(channels)
        self.pool = nn.MaxPool1d(stride) if stride > 1 else nn.Identity()
        self.widen = nn.Conv1d(before, channels, 1, bias=False) if before != channels else nn.Identity()
        self.drop = nn.Dropout(0.2)

    def forward(self, x, skip):
        skip = self.second(self.drop(self.first_norm(self.first(x)).relu())) + self.widen(self.pool(skip))
        return self.drop(self.norm(skip).relu()), skip


class PlainNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(8, 64, 17, padding=8, bias=False), nn.BatchNorm1d(64))
        widths = [64, *(channels for channels, _ in STAGES)]
        self.blocks = nn.ModuleList(PlainBlock(widths[i], *stage) for i, stage in enumerate(STAGES))
        self.head = nn.Linear(320 * 16, 1)

    def forward(self, x):
        x = skip = self.stem(x)
        for block in self.blocks:
            x, skip = block(x, skip)
        return self.head(x.flatten(1))


def read(path):
    record = wfdb.read_record(path, layout="uniform", channel_names=LEADS)
    x, fs = record.signals.values.T, int(record.metadata.fs)
    x = signal.resample_poly(x, 400, fs, axis=1)
    x = signal.sosfiltfilt(signal.butter(3, [0.5, 100], "bandpass", fs=400, output="sos"), x)
    x = signal.filtfilt(*signal.iirnotch(60, 30, fs=400), x)
    return torch.from_numpy(np.pad(x[:, :4000], ((0, 0), (48, 48))).astype(np.float32))


if __name__ == "__main__":
    network = PlainNetwork().eval()
    with Path(sys.argv[2]).open("w", newline="") as file, torch.inference_mode():
        writer = csv.writer(file)
        for path in sorted(Path(sys.argv[1]).rglob("*.hea")):
            writer.writerow([path, network(read(path)[None]).item()])
