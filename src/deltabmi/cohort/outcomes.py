"""Time to a first diagnosis, from dated codes or from a pair of visit columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.cohort.codes import checked_patterns, matches, system_name
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.description import OutcomeSpec
from deltabmi.cohort.tables import column_key
from deltabmi.cohort.visits import TIME_ORDER
from deltabmi.errors import DeltaBMIError, Unavailable, suggest

YEAR = pd.Timedelta(days=365.25)
PREVALENT, NO_FOLLOW_UP = "disease present at the index visit", "no follow-up"
STANDARD = {
    "composite": OutcomeSpec("Cardiometabolic disease", any_of=("diabetes", "hypertension", "lipid_disorders")),
    "diabetes": OutcomeSpec(
        "Type 2 diabetes",
        codes={"icd10": ("E11",), "icd9": ("250.x0", "250.x2")},
        prevalent_codes={"icd10": ("E08-E14",), "icd9": ("249", "250")},
    ),
    "hypertension": OutcomeSpec("Hypertension", codes={"icd10": ("I10-I15",), "icd9": ("401-405",)}),
    "lipid_disorders": OutcomeSpec("Lipid disorders", codes={"icd10": ("E78",), "icd9": ("272",)}),
}
NEEDS = (
    "It needs dated diagnoses with each person's end of observation (observed_until), or a pair of visit "
    "columns NAME_time and NAME_event."
)


@dataclass(frozen=True)
class FollowUp:
    """`table` has a row per index visit: time (years), event, died (before any event), and excluded (a reason)."""

    name: str
    label: str
    definition: str
    table: pd.DataFrame
    coded: bool


def default_outcomes(cohort: Cohort) -> list[str]:
    """The standard outcomes that the cohort can give, then its own."""
    paired = _column_pairs(cohort)
    coded = _has_dated_history(cohort)
    names = [name for name, spec in STANDARD.items() if coded or {*(spec.any_of or [name])} <= {*paired}]
    names = list(dict.fromkeys([*names, *cohort.outcomes, *paired]))
    if not names:
        raise Unavailable(f"{cohort.name} has no follow-up for the Cox step. {NEEDS}")
    return names


def follow_ups(
    cohort: Cohort, names: Sequence[str] | None, index: pd.DataFrame, landmark_days: float
) -> list[FollowUp]:
    unique = dict.fromkeys(map(column_key, names or default_outcomes(cohort)))
    return [follow_up(cohort, name, index, landmark_days) for name in unique]


def time_at_risk(cohort: Cohort, index: pd.DataFrame, landmark_days: float) -> pd.DataFrame:
    """As a FollowUp's table, for a coded disease that nobody gets."""
    if cohort.diagnoses is None or not _has_dated_history(cohort):
        raise Unavailable("New diagnoses need visit dates, and each person's end of observation (observed_until).")
    nothing = OutcomeSpec(codes=dict.fromkeys(cohort.diagnoses["system"].unique(), ()))
    return _from_codes(cohort, "", nothing, index, landmark_days)


def follow_up(
    cohort: Cohort, name: str, index: pd.DataFrame, landmark_days: float, within: tuple[str, ...] = ()
) -> FollowUp:
    """Follow each person from their index visit, one row of the visits table each."""
    own = {column_key(key): spec for key, spec in cohort.outcomes.items()}
    name = column_key(name)
    spec = own.get(name) or STANDARD.get(name)
    label = own[name].label if name in own else None
    plain = name.replace("_", " ").capitalize()
    if name in _column_pairs(cohort) and not (name in own and (own[name].codes or own[name].any_of)):
        definition = f"columns {name}_time and {name}_event"
        return FollowUp(name, label or plain, definition, _from_columns(cohort, name, index), coded=False)
    if spec is None:
        known = [*STANDARD, *own, *_column_pairs(cohort)]
        raise DeltaBMIError(f"There is no outcome '{name}'. {suggest(name, known)} Define your own in cohort.yaml.")
    if name in within or bool(spec.any_of) == bool(spec.codes):
        raise DeltaBMIError(f"Outcome '{name}' in cohort.yaml needs either `codes:` or `any_of:` other outcomes.")
    if spec.any_of:
        parts = [follow_up(cohort, part, index, landmark_days, (*within, name)) for part in spec.any_of]
        definition = "the first of " + ", ".join(part.label.lower() for part in parts)
        table = _earliest([part.table for part in parts])
        return FollowUp(name, spec.label or plain, definition, table, any(part.coded for part in parts))
    definition = "; ".join(f"{_shown(system)} {', '.join(codes)}" for system, codes in spec.codes.items())
    table = _from_codes(cohort, name, spec, index, landmark_days)
    return FollowUp(name, spec.label or plain, definition, table, coded=True)


def _has_dated_history(cohort: Cohort) -> bool:
    observed = "observed_until" in cohort.people and cohort.people["observed_until"].notna().any()
    return bool(observed and cohort.diagnoses is not None and "date" in cohort.visits)


def _column_pairs(cohort: Cohort) -> list[str]:
    names = [column.removesuffix("_event") for column in cohort.visits if column.endswith("_event")]
    return [name for name in names if f"{name}_time" in cohort.visits]


def _shown(system: str) -> str:
    return system_name(system).replace("icd", "ICD-")


def _from_columns(cohort: Cohort, name: str, index: pd.DataFrame) -> pd.DataFrame:
    time, event = index[f"{name}_time"], index[f"{name}_event"]
    flagged = index.get(f"{name}_prevalent", pd.Series(0, index.index)) == 1
    died = pd.Series(False, index.index)
    if name != "death" and "death" in _column_pairs(cohort):
        died = (index["death_event"] == 1) & (index["death_time"] <= time + 1e-9)
    if "outcome_clock" in index:
        time, late = time - index["outcome_clock"], pd.Series(False, index.index)
    else:
        late = _counted_from_earlier(cohort.visits, name, index)
    return _table(
        time,
        event == 1,
        died,
        {
            "follow-up is counted from an earlier visit": late,
            PREVALENT: flagged | ((event == 1) & (time <= 0) & (name != "death")),
            NO_FOLLOW_UP: event.isna() | ~(time > 0),
        },
    )


def _counted_from_earlier(visits: pd.DataFrame, name: str, index: pd.DataFrame) -> pd.Series:
    """Times that repeat across a person's visits run from the first, and would give a later one immortal time.

    This is judged for the whole column. Event times tell best: censoring times also repeat where follow-up is capped.
    """
    time, clock = f"{name}_time", [column for column in TIME_ORDER if column in visits]
    first = visits.drop_duplicates("person_id").set_index("person_id").loc[visits["person_id"]].set_axis(visits.index)
    repeats = visits["person_id"].duplicated()
    same_moment = (visits[clock].eq(first[clock]) | first[clock].isna()).all(axis=1)
    telling = repeats & (visits[time] < visits[time].max()) & first[time].notna()
    if ordered := any(visits[column].notna().any() for column in clock if column != "age"):
        telling &= ~same_moment
    if (events := telling & (visits[f"{name}_event"] == 1)).any():
        telling = events
    if not (visits[time] == first[time])[telling].mean() > 0.5:
        return pd.Series(False, index.index)

    measured = visits.columns.drop(["visit_id", "ecg"], errors="ignore")
    if not ordered and (repeats & same_moment & ~visits.duplicated(measured)).any():
        raise DeltaBMIError(
            f"'{time}' counts from each person's first visit, but nothing says which visit that is. Map a `date`, "
            "`visit_number` or `outcome_clock` column under `visits:` in cohort.yaml."
        )
    return ~same_moment[index.index]


def _from_codes(
    cohort: Cohort, name: str, spec: OutcomeSpec, index: pd.DataFrame, landmark_days: float
) -> pd.DataFrame:
    diagnoses = cohort.diagnoses
    if diagnoses is None or not _has_dated_history(cohort):
        raise Unavailable(f"{cohort.name} has no follow-up for '{name}'. {NEEDS}")
    codes, earlier = ({system_name(s): c for s, c in lists.items()} for lists in (spec.codes, spec.prevalent_codes))
    diagnoses = diagnoses[diagnoses["person_id"].isin(index["person_id"])]
    if uncovered := sorted(set(diagnoses["system"].unique()) - set(codes)):
        raise DeltaBMIError(
            f"The diagnoses have codes of the system '{uncovered[0]}', which the outcome '{name}' does not cover, so "
            f"its cases could be missed. Give its codes in cohort.yaml: `outcomes: {{{name}: {{codes: "
            f"{{{uncovered[0]}: [...], ...}}}}}}`; an empty list says that the system has none."
        )

    def listed(lists: dict[str, tuple[str, ...]]) -> pd.Series:
        found = pd.Series(False, diagnoses.index)
        for system, patterns in lists.items():
            found |= (diagnoses["system"] == system) & matches(
                diagnoses["code"], checked_patterns(patterns, system, name)
            )
        return found

    start = index["date"].dt.normalize()

    def years_until(dates: pd.Series) -> pd.Series:
        return (dates.reindex(index["person_id"]).set_axis(index.index).dt.normalize() - start) / YEAR

    def first(rows: pd.Series) -> pd.Series:
        return years_until(diagnoses[rows].groupby("person_id")["date"].min())

    def people(column: str) -> pd.Series:
        return years_until(cohort.people.get(column, pd.Series(dtype="datetime64[ns]")))

    is_case = listed(codes)
    is_related = is_case | listed(earlier)
    onset, related, death, until = first(is_case), first(is_related), people("death_date"), people("observed_until")
    end = np.fmin(until, death)
    landmark = pd.Timedelta(days=landmark_days) / YEAR
    undated = diagnoses.loc[is_related & diagnoses["date"].isna(), "person_id"]
    return _table(
        end.mask(onset <= end, onset),
        onset <= end,
        death <= end,
        {
            "the index visit has no date": start.isna(),
            PREVALENT: related <= 0,
            f"first coded within {landmark_days:g} days of the index visit": related <= landmark,
            "a code for it has no date": index["person_id"].isin(undated),
            "observation starts after the index visit": people("observed_from") > 0,
            NO_FOLLOW_UP: ~(end > 0),
            f"followed for {landmark_days:g} days or less": end <= landmark,
        },
    )


def _table(time: pd.Series, event: pd.Series, died: pd.Series, exclusions: dict[str, pd.Series]) -> pd.DataFrame:
    excluded = np.select(list(exclusions.values()), list(exclusions), default="")
    return pd.DataFrame({"time": time, "event": event, "died": died & ~event, "excluded": excluded})


def _earliest(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """A person is at risk only while free of, and followed for, every part."""
    time = pd.concat([part["time"] for part in parts], axis=1).min(axis=1)

    def at_end(column: str) -> pd.Series:
        return pd.concat([part[column] & (part["time"] == time) for part in parts], axis=1).any(axis=1)

    reasons = pd.concat([part["excluded"] for part in parts], axis=1)
    order = dict.fromkeys([PREVALENT, *reasons.stack().unique()])
    return _table(time, at_end("event"), at_end("died"), {why: (reasons == why).any(axis=1) for why in order if why})
