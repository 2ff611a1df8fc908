"""Functions of symmetric matrices, such as the inverse root that decorrelates leads."""

from collections.abc import Callable

import torch
from torch import Tensor


def with_eigenvalues(matrices: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Each symmetric matrix with its eigenvalues, given in rising order, changed."""
    values, axes = torch.linalg.eigh(matrices)
    return axes * change(values).unsqueeze(-2) @ axes.mT
