"""How known columns are printed: a name and a unit."""

NAMES = {
    "bmi": ("BMI", "kg/m²"),
    "age": ("age", "years"),
}
MEASUREMENT_NAMES = {
    "heart_rate": ("heart rate", "bpm"),
    "pr_ms": ("PR", "ms"),
    "qrs_ms": ("QRS duration", "ms"),
    "qt_ms": ("QT", "ms"),
    "qtc_ms": ("QTc", "ms"),
    "qtc_fridericia_ms": ("QTcF", "ms"),
    "qrs_axis": ("QRS axis", "°"),
    "t_axis": ("T axis", "°"),
    "qrs_mv": ("QRS voltage", "mV"),
    "r_avl_mv": ("R in aVL", "mV"),
    "sokolow_lyon_mv": ("Sokolow–Lyon", "mV"),
    "cornell_mv": ("Cornell voltage", "mV"),
}
ECG_BLOCK = "ecg_measures"


def name_and_unit(column: str) -> tuple[str, str]:
    """A user's own column may have any unit, so only ours are known."""
    block, _, feature = column.partition(".")
    known = MEASUREMENT_NAMES.get(feature) if block == ECG_BLOCK else NAMES.get(column)
    return known or (column, "")
