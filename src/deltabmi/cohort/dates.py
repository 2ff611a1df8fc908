"""Reads dates in any spelling that has only one meaning."""

import pandas as pd

# The clock time as written is kept and its zone dropped, so a date never moves to its neighbour.
ZONE = r"(?<=\d\d:\d\d)(:\d\d(?:\.\d+)?)?\s*(?:Z|UTC|[+-]\d\d:?\d\d)$"
YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T].*)?|(?:1[89]|2[012])\d{6}"
YEAR_LAST = r"^(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4})\b,?(.*)$"
DECLARE = 'Declare the spelling in cohort.yaml, as in `date_format: "%d/%m/%Y"`'


class DateError(ValueError):
    def __init__(self, wrong: pd.Series, remedy: str) -> None:
        super().__init__(remedy)
        self.wrong = wrong


def parse_dates(cells: pd.Series, date_format: str | None) -> pd.Series:
    """Dates from text. Day and month are told apart by `date_format`, or by a day above 12 in the column."""
    spellings = pd.Series(cells.dropna().unique(), dtype=object)
    text = spellings.str.replace(ZONE, r"\1", regex=True)
    dates = pd.Series(pd.NaT, index=text.index, dtype="datetime64[ns]")
    if date_format:
        try:
            dates = pd.to_datetime(text, format=date_format, errors="coerce")
        except ValueError as error:
            raise DateError(cells.notna(), f"cannot be read by this `date_format`: {error}.") from None

    year_last = text[dates.isna()].str.extract(YEAR_LAST).dropna()
    typed_days = text.str.extract(r"^\d{4}-\d\d-(\d\d)")[0].dropna().astype(int)
    written = text.str.extract(YEAR_LAST).dropna()[[0, 1]].astype(int)
    if min(len(typed_days), len(written)) >= 3 and typed_days.max() <= 12 < written.max(axis=1).min():
        raise DateError(
            cells.isin(spellings[typed_days.index]),
            "may have its day and month swapped: a spreadsheet converted just the dates with a day up to 12. Import "
            "the original again, with this column as text.",
        )
    if len(year_last) and not date_format:
        first, second = year_last[0].astype(int), year_last[1].astype(int)
        day_first, month_first = (first > 12).any(), (second > 12).any()
        if day_first == month_first and (first != second).any():
            unclear = cells.isin(spellings[year_last.index[first != second]])
            raise DateError(unclear, f"could have the day or the month first. {DECLARE}.")
        text.update(year_last[2] + "-" + year_last[int(day_first)] + "-" + year_last[1 - int(day_first)] + year_last[3])

    rest = text[dates.isna() & text.str.fullmatch(YEAR_FIRST)]
    dates = dates.fillna(pd.to_datetime(rest, format="ISO8601", errors="coerce"))
    named_month = text.str.match(r"(?=.*[A-Za-z]{3})(?=.*(?<!\d)\d{4}(?!\d))(?=.*(?<!\d)\d\d?(?!\d))")
    rest = text[dates.isna() & (named_month | text.str.fullmatch(YEAR_FIRST))]
    dates = dates.fillna(
        pd.to_datetime(rest.str.replace(r"(?<=\d{4}):", " ", regex=True), format="mixed", errors="coerce")
    )

    if dates.isna().any():
        raise DateError(
            cells.isin(spellings[dates.isna()]),
            f"is not a full date. {DECLARE}; declare a count of days with `units: {{COLUMN: days}}`; "
            "or list the value under `missing:`.",
        )
    return pd.to_datetime(cells.map(pd.Series(dates.to_numpy(), index=spellings)))
