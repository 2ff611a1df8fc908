"""How known columns are printed: a name and a unit."""

WAIST_TO_HEIGHT = "waist_to_height"
NAMES = {
    "bmi": ("BMI", "kg/m²"),
    WAIST_TO_HEIGHT: ("WHtR", ""),
    "in_subgroup": ("Subgroup membership", ""),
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
NORMAL, OBESE = "normal", "obese"
BMI_CLASSES = {"underweight": (0, 18.5), NORMAL: (18.5, 25), "overweight": (25, 30), OBESE: (30, float("inf"))}
ECG_BLOCK, PHENOTYPES, MICROBIOME = "ecg_measures", "phenotypes", "microbiome"
MEAL_TEST = "meal_test"
STANDARD, DIVERSITY = "standard", "diversity"  # blocks that are worked out from others


def name_and_unit(column: str) -> tuple[str, str]:
    """A user's own column may have any unit, so only ours are known."""
    block, _, feature = column.partition(".")
    if feature == "predicted":
        return f"the prediction from {block}", ""
    known = MEASUREMENT_NAMES.get(feature) if block == ECG_BLOCK else NAMES.get(column)
    return known or (column, "")
