"""What a file says of its recording, besides the signal. Names are never read, and a birth date only gives the age."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

YEARS = {"y": 1.0, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25, "h": 1 / 8766}  # by the unit's first letter
CENTIMETRES = {"cm": 1.0, "centimeters": 1.0, "m": 100.0, "mm": 0.1, "in": 2.54, "inch": 2.54, "inches": 2.54}
KILOGRAMS = {"kg": 1.0, "kilograms": 1.0, "g": 0.001, "lb": 0.45359237, "pounds": 0.45359237, "oz": 0.028349523125}
SEXES = {"m": "male", "male": "male", "f": "female", "female": "female"}
LIFETIME = 120
PLAUSIBLE = {"age": (0, LIFETIME), "bmi": (10, 100)}
PLAUSIBLE_BODY = {"height": (120, 230), "weight": (25, 350)}  # cm and kg, of adults

Quantity = tuple[Any, str | None]  # a value as written, and its unit


@dataclass(frozen=True)
class Facts:
    """None where the file is silent."""

    person_id: str | None = None
    time: datetime | None = None
    device: str | None = None
    age: float | None = None  # years
    sex: str | None = None
    height: float | None = None  # cm
    weight: float | None = None  # kg

    @property
    def bmi(self) -> float | None:
        height, weight = self.plausible("height"), self.plausible("weight")
        return weight / (height / 100) ** 2 if height and weight else None

    def plausible(self, name: str) -> float | None:
        """The age, height, weight or BMI, if an adult could have it."""
        low, high = (PLAUSIBLE | PLAUSIBLE_BODY).get(name, (math.inf, 0))
        value = getattr(self, name) if low < high else None
        return value if value is not None and low <= value <= high else None


def stated(
    person_id: Any = None,
    time: datetime | None = None,
    device: Any = None,
    *,
    age: Quantity = (None, None),
    born: date | None = None,
    sex: Any = None,
    height: Quantity = (None, None),
    weight: Quantity = (None, None),
) -> Facts:
    """From values as files write them. One that makes no sense is left out, and never costs the signal."""
    years = _amount((age[0], (age[1] or "")[:1]), YEARS)
    if years is None and born and time and born.year > 1900:  # that year and earlier ones stand for "unknown"
        years = time.year - born.year - ((time.month, time.day) < (born.month, born.day))
    return Facts(
        str(person_id or "").strip() or None,
        time,
        " ".join(str(device or "").split()) or None,
        years if years and years > 0 else None,
        SEXES.get(str(sex).strip().lower()),
        _amount(height, CENTIMETRES),
        _amount(weight, KILOGRAMS),
    )


def moment(*parts: Any) -> datetime | None:
    """From the year, month and day, and any hour, minute and second."""
    try:
        return datetime(*(int(part or 0) for part in parts))  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None


def year_first(text: Any) -> datetime | None:
    """From 20081223194446.000 or 2008-12-23 19:44:46, with or without the time."""
    parts = re.match(r"\s*(\d{4})-?(\d\d)-?(\d\d)[ T]?(\d\d)?:?(\d\d)?:?(\d\d)?", str(text))
    return moment(*parts.groups()) if parts else None


def _amount(quantity: Quantity, factors: dict[str, float]) -> float | None:
    """Zero means missing."""
    value, unit = quantity
    try:
        amount = float(str(value).replace(",", ".")) * factors[str(unit).strip().lower()]
    except (ValueError, KeyError):
        return None
    return amount if 0 < amount < math.inf else None
