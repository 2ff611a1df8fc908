"""What the readers share: what they are asked for, their limits, and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from deltabmi.ecg.facts import Facts
from deltabmi.ecg.record import STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import DeltaBMIError, EcgError
from deltabmi.options import Positive

MAX_BYTES = 256 * 2**20  # of a file that is read whole, and of what it unpacks to
MAX_SAMPLES = 50_000_000  # of all leads of one recording
MILLIVOLTS = {"": 1e3, "m": 1.0, "milli": 1.0, "n": 1e-6, "nano": 1e-6}
MILLIVOLTS |= dict.fromkeys(("u", "µ", "μ", "âµ", "micro"), 1e-3)  # the fourth is UTF-8 read as Latin-1


@dataclass(frozen=True)
class Declared:
    """What the user says of files that do not say it themselves."""

    fs: Positive | None = None
    unit: str | None = None
    leads: tuple[str, ...] | str | None = None

    def __post_init__(self) -> None:
        if self.unit is not None and not millivolts_per(self.unit):
            raise DeltaBMIError(f"ecg.unit cannot be '{self.unit}'. Write mV, uV or V, or a step such as 4.88uV.")
        if isinstance(self.leads, str) and self.leads.lower() != "standard":
            raise DeltaBMIError("ecg.leads is a list in the file's order, as in [I,II,V1], or the word standard.")

    @property
    def names(self) -> tuple[str, ...] | None:
        return STANDARD_LEADS if isinstance(self.leads, str) else self.leads


@dataclass(frozen=True)
class Request:
    path: Path
    key: str = ""  # which recording of a file that holds many
    declared: Declared = Declared()
    seconds: float | None = None  # a reader may stop after so many

    def content(self) -> bytes:
        self.require_small()
        return self.path.read_bytes()

    def require_small(self) -> None:
        if self.path.stat().st_size > MAX_BYTES:
            raise EcgError(f"file larger than {MAX_BYTES // 2**20} MB")


@cache
def millivolts_per(unit: str) -> float | None:
    """Of "uV", "MICROVOLTS" or "4.88 µV"; None if it is no voltage."""
    parts = re.fullmatch(r"(\d+\.?\d*)?\s*(\w*?)\s*v(olts?)?(perlsb)?", unit.strip().lower())
    return float(parts[1] or 1) * MILLIVOLTS[parts[2]] if parts and parts[2] in MILLIVOLTS else None


def voltage(unit: str | None, declared: Declared) -> float:
    """Millivolts in the file's unit, or in the declared one if the file has none."""
    if not (unit := (unit or "").strip() or declared.unit):
        raise EcgError("the file does not state its unit", "give ecg.unit, such as mV or uV")
    if not (factor := millivolts_per(unit)):
        raise EcgError("unknown voltage unit", f"'{unit[:20]}'; it should be mV or uV")
    return factor


def require_few(samples: float) -> None:
    if samples > MAX_SAMPLES:
        raise EcgError(f"more than {MAX_SAMPLES:,} samples")


def assembled(
    leads: Sequence[tuple[str, np.ndarray]], fs: float, facts: Facts, starts: Sequence[int] | None = None
) -> Ecg:
    """From each lead's label and millivolts. One that is shorter, or starts later, has gaps."""
    if not leads:
        raise EcgError("no rhythm waveform", "the file holds no leads, or only median beats")
    starts = starts or [0] * len(leads)
    length = max(start + len(values) for start, (_, values) in zip(starts, leads, strict=True))
    require_few(length * len(leads))
    signal = np.full((len(leads), length), np.nan, np.float32)
    for row, start, (_, values) in zip(signal, starts, leads, strict=True):
        row[start : start + len(values)] = values
    return Ecg(signal, float(fs), tuple(lead_name(label) for label, _ in leads), facts=facts)


def from_array(
    array: np.ndarray,
    declared: Declared,
    facts: Facts = Facts(),
    *,
    fs: float | None = None,
    unit: str | None = None,
    leads: Sequence[str] | None = None,
) -> Ecg:
    """From leads × samples or samples × leads, and whatever the file itself states."""
    fs, unit, leads = fs or declared.fs, unit or declared.unit, leads or declared.names
    if not (fs and unit and leads):
        examples = {"rate": (fs, "ecg.fs=500"), "unit": (unit, "ecg.unit=mV"), "leads": (leads, "ecg.leads=standard")}
        lacking = {name: example for name, (value, example) in examples.items() if not value}
        raise EcgError(
            f"the file does not state its {', '.join(lacking)}", f"say so, as in {' '.join(lacking.values())}"
        )
    require_few(array.size)
    array = np.atleast_2d(array)
    if array.ndim != 2 or len(leads) != min(array.shape) or array.dtype.kind not in "iuf":
        raise EcgError("the array does not fit ecg.leads", f"{array.shape} of {array.dtype}, for {len(leads)} leads")
    signal = (array if len(array) == len(leads) else array.T) * np.float64(voltage(unit, declared))
    return Ecg(signal.astype(np.float32, order="C"), float(fs), tuple(map(lead_name, leads)), facts=facts)


def row_of(key: str, count: int) -> int:
    """The row that FILE#ROW names, counted from 0."""
    if not key and count == 1:
        return 0
    if not (key.isdecimal() and int(key) < count):
        raise EcgError("no such recording in the file", f"it holds {count:,}; name one as FILE#0")
    return int(key)
