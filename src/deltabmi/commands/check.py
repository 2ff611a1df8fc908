"""deltabmi check"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from deltabmi.cohort.cohort import Cohort, stray_text
from deltabmi.cohort.genotypes import people_of
from deltabmi.cohort.outcomes import default_outcomes, follow_up
from deltabmi.cohort.problems import COLUMNS
from deltabmi.cohort.splits import SPLITS
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.python import build
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.files import require_own_csv, write_csv
from deltabmi.options import parse

BOOKKEEPING = ["visit_id", "person_id", "unit", "fold", "split", "ecg"]
MAX_COLUMNS, MAX_LEVELS, EXAMPLES = 60, 6, 3


def check(config: Config) -> pd.DataFrame:
    """Print what was read and what is wrong, and return the problems. The output can name people."""
    if config["out"]:
        require_own_csv(building.out_of(config), COLUMNS)
    model = building.instantiate(config["model"], "model.")
    cohort = building.cohort_of(config)
    print(*_tables(cohort), "", *_columns(cohort.visits), "", *_outcomes(cohort), sep="\n", flush=True)

    problems, kind = cohort.problems, "Samples" if model.reads_tables else "ECGs"
    if parse(bool, config["ecgs"], "ecgs"):
        try:
            target = model.choose_target(cohort, config["target"])
            inputs = model.prepare(cohort, target, replace(building.cache_of(config), max_unusable=1))
            problems = pd.concat([problems, inputs.left_out], ignore_index=True)
            ready = f", {inputs.visits['measured'].count():,} of them with {target}" if target else ""
            print(f"\n{kind}: {len(inputs.visits):,} usable{ready}")
        except Unavailable as error:
            print(f"\n{kind}: no model can be trained. {error}")
    print("", *_problems(problems), sep="\n")
    if config["out"]:
        write_csv(building.out_of(config), problems)
    elif len(problems):
        print("Add out=problems.csv for the full list.")
    return problems


def _tables(cohort: Cohort) -> Iterator[str]:
    visits, people = cohort.visits, cohort.people
    yield f"{cohort.name}{' (simulated data)' if cohort.simulated else ''}"
    yield f"Visits: {len(visits):,}, of {visits['person_id'].nunique():,} people"
    by_split = visits.groupby("split")["person_id"].nunique().reindex(SPLITS, fill_value=0)
    yield "People by split: " + ", ".join(f"{split} {n:,}" for split, n in by_split.items())
    if len(people.columns):
        yield "People with " + ", ".join(f"{name}: {n:,}" for name, n in people.count().items())
    if cohort.diagnoses is not None:
        systems = ", ".join(f"{system} {n:,}" for system, n in cohort.diagnoses["system"].value_counts().items())
        undated = cohort.diagnoses["date"].isna().sum()
        yield f"Diagnoses: {len(cohort.diagnoses):,} ({systems}), {undated:,} without a date"
    for name, block in cohort.blocks.items():
        features = block.features
        line = f"Block {name}: {features.shape[1]:,} features at {len(features):,} visits"
        line += f", {features.isna().to_numpy().mean():.1%} of cells empty" if features.size else ""
        if block.gap_days is not None and len(block.gap_days):
            gaps = block.gap_days.abs()
            line += f"; days from the visit: median {gaps.median():.0f}, longest {gaps.max():.0f}"
        yield line
        yield from (f"  {feature}: {_summary(values)}" for feature, values in features.select_dtypes(object).items())
    if cohort.genotypes:
        typed = people_of(cohort.genotypes[0])["IID"]
        yield f"Genotypes: {len(typed):,} people, {typed.isin(visits['person_id']).sum():,} of them with a visit"


def _columns(visits: pd.DataFrame) -> Iterator[str]:
    names = visits.columns.drop(BOOKKEEPING, errors="ignore")
    yield "Visit columns"
    for name in names[:MAX_COLUMNS]:
        empty = visits[name].isna().sum()
        yield f"  {name}: {_summary(visits[name])}{f'; {empty:,} empty' if empty else ''}"
    if len(names) > MAX_COLUMNS:
        yield f"  and {len(names) - MAX_COLUMNS:,} more"


def _summary(values: pd.Series) -> str:
    values = values.dropna()
    if values.empty:
        return "no values"
    if pd.api.types.is_datetime64_any_dtype(values):
        return f"{values.min():%Y-%m-%d} to {values.max():%Y-%m-%d}"
    if pd.api.types.is_numeric_dtype(values):
        return f"mean {values.mean():.5g}, from {values.min():.5g} to {values.max():.5g}"
    if len(words := stray_text(values)):
        return f"read as text, because cells such as '{words.iloc[0]}' are not numbers ({len(words):,} in all)"
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    rest = f", and {len(counts) - MAX_LEVELS:,} other values" if len(counts) > MAX_LEVELS else ""
    return ", ".join(f"{level} {n:,}" for level, n in counts[:MAX_LEVELS].items()) + rest


def _outcomes(cohort: Cohort) -> Iterator[str]:
    try:
        names = default_outcomes(cohort)
    except Unavailable as error:
        yield f"Outcomes: none. {error}"
        return
    yield "Outcomes, from each person's first visit"
    first, landmark_days = cohort.visits.drop_duplicates("person_id"), build("analysis", "prognosis").landmark_days
    for name in names:
        try:
            table = follow_up(cohort, name, first, landmark_days).table
        except DeltaBMIError as error:
            yield f"  {name}: cannot be analysed. {error}"
            continue
        followed = table[table["excluded"] == ""]
        events, years = followed["event"].sum(), followed["time"].sum()
        yield f"  {name}: {events:,} events in {len(followed):,} people over {years:,.0f} person-years"
        yield from (
            f"    {n:,} left out: {why}" for why, n in table["excluded"].value_counts().sort_index().items() if why
        )


def _problems(problems: pd.DataFrame) -> Iterator[str]:
    yield "Problems" if len(problems) else "No problems found."
    for (table, reason), rows in problems.groupby(["table", "reason"], sort=False):
        examples = ", ".join(map(str, rows["row"][:EXAMPLES])) + (", …" if len(rows) > EXAMPLES else "")
        yield f"  {table}: {len(rows):,} {reason} ({'visit' if table == 'ECGs' else 'row'} {examples})"
        if (detail := rows["detail"].iloc[0]) and detail not in reason:
            yield f"    {detail}"
