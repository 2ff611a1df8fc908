"""The list of rows that were left out and values that were emptied, each with its reason."""

import pandas as pd

COLUMNS = ["table", "row", "person_id", "reason", "detail"]


class Problems:
    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []

    def add(self, table: str, rows: pd.DataFrame, reason: str, detail: str = "") -> None:
        """List `rows`, which are indexed by their row number in the file."""
        if len(rows):
            people = rows["person_id"].to_numpy() if "person_id" in rows else None
            self._parts.append(
                pd.DataFrame(
                    {"table": table, "row": rows.index, "person_id": people, "reason": reason, "detail": detail}
                )
            )

    def drop(self, table: str, rows: pd.DataFrame, wrong: pd.Series, reason: str) -> pd.DataFrame:
        """List the `wrong` rows and return the others."""
        self.add(table, rows[wrong], reason)
        return rows[~wrong].copy()

    def frame(self) -> pd.DataFrame:
        return pd.concat(self._parts, ignore_index=True) if self._parts else pd.DataFrame(columns=COLUMNS)


def visit_problems(
    table: str, visits: pd.DataFrame, reason: str | pd.Series, detail: str | pd.Series = ""
) -> pd.DataFrame:
    """As `Problems.frame`, for visits of a loaded cohort, which are known by visit_id and not by row number."""
    return visits.assign(table=table, row=visits["visit_id"], reason=reason, detail=detail)[COLUMNS]


def count_problems(problems: pd.DataFrame) -> pd.DataFrame:
    return problems.groupby(["table", "reason"], sort=False).size().reset_index(name="n")
