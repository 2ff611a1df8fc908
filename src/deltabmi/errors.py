"""The errors that users see: one message with the cause and the remedy, and no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class DeltaBMIError(Exception):
    """A problem that the user can fix."""


class Unavailable(DeltaBMIError):
    """The cohort lacks what a job needs. Reports quote the message, so it names no path or person."""


class NoSuchColumn(DeltaBMIError):
    """An option names a column that the cohort does not have."""


class Pruned(Exception):
    """A sweep ends a trial that is far behind the others."""


class EcgError(DeltaBMIError):
    """One recording cannot be used. `reason` names no file, so it can be counted in a report."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason} ({detail})" if detail else reason)
        self.reason = reason


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else the first valid ones."""
    names = {str(name).lower(): str(name) for name in choices}
    if close := get_close_matches(wrong.lower(), names, n=1, cutoff=0.7):
        return f"Did you mean '{names[close[0]]}'?"
    listed = list(names.values())
    return f"Choose from: {', '.join(listed[:20]) or 'nothing'}{', …' if len(listed) > 20 else ''}."
