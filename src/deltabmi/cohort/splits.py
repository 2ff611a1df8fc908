"""Who is held out. It depends only on the identifier and the seed, so adding people moves no one."""

import hashlib

import pandas as pd

SPLITS = ("train", "val", "test")
FOLDS = 10
SPLIT_OF_FOLD = dict(enumerate(["train"] * 6 + ["val"] + ["test"] * 3, start=1))


def hashed_folds(units: pd.Series, seed: int) -> pd.Series:
    """A fold from 1 to 10 for each unit: a person, or a group of relatives."""

    def fold(unit: str) -> int:
        return 1 + int.from_bytes(hashlib.sha256(f"{seed}:{unit}".encode()).digest()[:8]) % FOLDS

    return units.map({unit: fold(unit) for unit in units.unique()})


def units_of(person_ids: pd.Series, people: pd.DataFrame) -> pd.Series:
    """The independent unit that each person belongs to: their group of relatives, or themselves."""
    groups = person_ids.map(people["group_id"]) if "group_id" in people else pd.Series(None, person_ids.index, object)
    alone = with_namesakes(person_ids).fillna(person_ids)
    return ("group " + groups.dropna().astype(str)).reindex(person_ids.index).fillna("person " + alone)


def with_namesakes(person_ids: pd.Series) -> pd.Series:
    """The ID without leading zeros, where that is all that parts it from another's. They may be one person."""
    bare = person_ids.str.lstrip("0")
    return bare.where(person_ids.groupby(bare).transform("nunique") > 1)
