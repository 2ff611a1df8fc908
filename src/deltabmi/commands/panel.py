"""`panel=`: a cohort cut down to the features that another table or cohort has too."""

from dataclasses import replace
from pathlib import Path

from deltabmi.cohort.blocks import KEY_COLUMNS
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.tables import column_key, read_table
from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.errors import Unavailable


def restricted(cohort: Cohort, config: Config) -> Cohort:
    from deltabmi.models.tabular.panel import spellings

    theirs, blocks = _features(cohort, config), {}
    for name, block in cohort.blocks.items():
        forms = [
            {feature: feature for feature in block.features},
            {f"{name}.{feature}": feature for feature in block.features},
            {block.spec.columns.get(feature, feature): feature for feature in block.features},
        ]
        shared = {form[found] for form in forms for found in spellings(list(form), theirs.get(name, []))}
        if shared:
            blocks[name] = block.only([feature for feature in block.features if feature in shared])
    if not blocks:
        raise Unavailable(
            "The panel shares no feature with this cohort's blocks. Both blocks and features match by name."
        )
    return replace(cohort, blocks=blocks)


def _features(cohort: Cohort, config: Config) -> dict[str, list[str]]:
    """For each of this cohort's blocks, the names that the panel has."""
    path, is_external = Path(config["panel"]).expanduser(), config["panel"] == building.EXTERNAL
    if is_external or path.is_dir():
        data = building.external_data(cohort) if is_external else building.folder_data(path)
        other = building.cohort_of({**config, "data": data})
        names = {
            column_key(name): list(block.features.dropna(axis=1, how="all")) for name, block in other.blocks.items()
        }
        return {name: names.get(column_key(name), []) for name in cohort.blocks}
    ours = [feature for block in cohort.blocks.values() for feature in block.features]
    header = read_table(path, TableSpec(), [*KEY_COLUMNS[:2], *ours], ()).cells.columns
    return {name: list(header) for name in cohort.blocks}
