"""Counts from 1 to 4 could point to a person, so nothing made for sharing shows them."""

import re

SMALLEST_COUNT = 5
MASK = f"<{SMALLEST_COUNT}"


def is_count(name: str) -> bool:
    """Columns and metrics that count people go by these names."""
    return bool(re.fullmatch(r"(n|events)(_\w+)?", name.rpartition("/")[2]))


def is_small(count: float) -> bool:
    return 0 < count < SMALLEST_COUNT


def shown_count(count: float) -> str:
    return MASK if is_small(count) else f"{int(count):,}"
