"""EDF and EDF+, through edfio."""

import warnings
from contextlib import suppress
from datetime import datetime
from typing import Any

import edfio

from deltabmi.ecg.facts import Facts, stated
from deltabmi.ecg.formats.common import Request, assembled, require_few, voltage
from deltabmi.ecg.record import STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import EcgError


def read(request: Request) -> Ecg:
    with warnings.catch_warnings(action="ignore"):  # it warns of a short file, and reads what there is
        edf = edfio.read_edf(request.path, header_encoding="latin-1")
        signals = [signal for signal in edf.signals if lead_name(signal.label) in STANDARD_LEADS]
        if not signals:
            raise EcgError("no standard lead", f"found {', '.join(edf.labels[:12])}; name them I, II, V1 and so on")
        if len(rates := {round(signal.sampling_frequency, 6) for signal in signals}) > 1:
            raise EcgError("leads with different sampling rates")
        if edf.reserved.startswith("EDF+D") and not edf.is_continuous:
            raise EcgError("gaps in the signal", "the EDF+ file is discontinuous")
        (fs,), seconds = rates, min(request.seconds or edf.duration, edf.duration)
        require_few(seconds * fs * len(signals))
        leads = []
        for signal in signals:
            if signal.digital_min == signal.digital_max or signal.physical_min == signal.physical_max:
                raise EcgError("the file does not state its gain", f"lead {signal.label}")
            values = signal.data if seconds == edf.duration else signal.get_data_slice(0, seconds)
            leads.append((signal.label, values * voltage(signal.physical_dimension, request.declared)))
        return assembled(leads, fs, _facts(edf))


def _facts(edf: Any) -> Facts:
    """Only EDF+ has fields; in plain EDF the patient's text is free, and may be a name."""

    def field(owner: Any, name: str) -> Any:
        with suppress(ValueError, IndexError):  # what edfio raises for an anonymised one
            return None if (value := getattr(owner, name)) == "X" else value

    day, clock = field(edf, "startdate"), field(edf, "starttime")
    time = datetime.combine(day, clock) if day and clock is not None else None
    if not edf.reserved.startswith("EDF+"):
        return stated(time=time)
    patient, device = edf.patient, field(edf.recording, "equipment_code")
    return stated(field(patient, "code"), time, device, born=field(patient, "birthdate"), sex=field(patient, "sex"))
