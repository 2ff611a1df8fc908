"""What commands print of their results."""

import logging

import pandas as pd

from deltabmi.cohort.problems import count_problems
from deltabmi.runs.findings import Section

log = logging.getLogger(__name__)


def show_section(section: Section) -> None:
    log.info("\n%s%s", section.title, " (simulated data)" if section.simulated else "")
    for sentence in section.answer:
        log.info("  %s", sentence)


def show_problems(*problems: pd.DataFrame) -> None:
    for listed in problems:
        for row in count_problems(listed).itertuples():
            log.info("%s: %s %s", row.table, f"{row.n:,}", row.reason)
