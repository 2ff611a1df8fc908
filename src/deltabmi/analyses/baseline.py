"""A paper's first table: who is in each group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltabmi.privacy import SMALLEST_COUNT, is_small, shown_count

MAX_LEVELS = 12


def baseline_table(characteristics: pd.DataFrame, groups: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Mean (SD) or n (%) in each group, as text with small counts masked."""
    rows = [("People", [shown_count(mask.sum()) for mask in groups.values()])]
    for name, values in characteristics.items():
        parts = [values[mask] for mask in groups.values()]
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > 2:
            rows.append((f"{name}, mean (SD)", [_mean(part.dropna(), 1 if values.std() >= 1 else 3) for part in parts]))
        elif values.nunique() <= MAX_LEVELS:
            for level in np.sort(values.dropna().unique().tolist()):
                shown = f"{level:g}" if isinstance(level, float) else level
                rows.append((f"{name}: {shown}, n (%)", [_share(part == level) for part in parts]))
        if values.isna().any():
            rows.append((f"{name} missing, n (%)", [_share(part.isna()) for part in parts]))
    return pd.DataFrame(
        [[name[:1].upper() + name[1:], *cells] for name, cells in rows], columns=["characteristic", *groups]
    )


def _mean(values: pd.Series, decimals: int) -> str:
    if len(values) < SMALLEST_COUNT:
        return ""
    return f"{values.mean():z.{decimals}f} ({values.std():.{decimals}f})".replace("-", "−")


def _share(has: pd.Series) -> str:
    count = int(has.sum())
    return shown_count(count) if is_small(count) or not count else f"{count:,} ({100 * has.mean():.1f})"
