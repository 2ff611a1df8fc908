"""Lightning's distributed data parallelism, among processes that `ranks` has started."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from deltabmi.models.ranks import Rank


class Placed(LightningEnvironment):
    """Otherwise Lightning would run the command line again, or take its place from Slurm's variables."""

    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self.rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.rank.device

    def node_rank(self) -> int:
        return self.rank.node


@contextmanager
def joined(rank: Rank, device: str) -> Iterator[DDPStrategy | str]:
    """Yield the strategy for `pl.Trainer`."""
    if rank.folder is None:
        yield "auto"
        return
    if rank.nodes == 1:  # gradients then pass through the loopback interface alone
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))
    if device == "cuda":
        torch.cuda.set_device(rank.device)
    backend, store = "nccl" if device == "cuda" else "gloo", torch.distributed.FileStore(str(rank.folder / "store"))
    torch.distributed.init_process_group(backend, store=store, rank=rank.number, world_size=rank.count)
    try:
        yield DDPStrategy(process_group_backend=backend)
    finally:
        torch.distributed.destroy_process_group()
