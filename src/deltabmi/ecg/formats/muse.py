"""GE MUSE XML."""

import re
import zlib
from binascii import a2b_base64
from datetime import datetime

import numpy as np

from deltabmi.ecg.facts import Facts, moment, stated
from deltabmi.ecg.formats.common import Declared, assembled, voltage
from deltabmi.ecg.formats.xml_files import Element
from deltabmi.ecg.record import Ecg
from deltabmi.errors import EcgError


def read(root: Element, declared: Declared) -> Ecg:
    blocks = root.iterchildren("Waveform")
    block = next((one for one in blocks if one.findtext("WaveformType", "Rhythm").strip().lower() == "rhythm"), None)
    if block is None:
        return assembled([], 0, Facts())
    fs = float(block.findtext("SampleBase", "")) * 10 ** float(block.findtext("SampleExponent") or 0)
    leads, starts = [], []
    for lead in map(_fields, block.iterchildren("LeadData")):
        samples = a2b_base64(lead["WaveFormData"])
        if int(lead.get("LeadDataCRC32") or 0) % 2**32 not in (0, zlib.crc32(samples)):
            raise EcgError("damaged waveform", f"the checksum of lead {lead['LeadID'][:8]} is wrong")
        if int(lead.get("LeadSampleSize") or 2) != 2:
            raise EcgError("unsupported MUSE file", "its samples are not of two bytes")
        step = float(lead["LeadAmplitudeUnitsPerBit"].replace(",", "."))
        step *= voltage(lead.get("LeadAmplitudeUnits"), declared)
        leads.append((lead["LeadID"], np.frombuffer(samples, "<i2") * step))
        starts.append(max(0, round(float(lead.get("LeadTimeOffset") or 0) * fs / 1000)))
    facts = _facts(_fields(root.find("PatientDemographics")), _fields(root.find("TestDemographics")))
    return assembled(leads, fs, facts, starts)


def _fields(node: Element) -> dict[str, str]:
    return {} if node is None else {child.tag: child.text or "" for child in node}


def _facts(patient: dict[str, str], test: dict[str, str]) -> Facts:
    def either(metric: str, unit: str, other: str, its_unit: str) -> tuple[str | None, str]:
        return (patient[metric], unit) if patient.get(metric, "").strip(" 0.") else (patient.get(other), its_unit)

    return stated(
        patient.get("PatientID"),
        _month_first(f"{test.get('AcquisitionDate')} {test.get('AcquisitionTime', '')}"),
        test.get("AcquisitionDevice"),
        age=(patient.get("PatientAge"), patient.get("AgeUnits") or "years"),
        born=_month_first(patient.get("DateofBirth", "")),
        sex=patient.get("Gender"),
        height=either("HeightCM", "cm", "HeightIN", "in"),
        weight=either("WeightKG", "kg", "WeightLBS", "lb"),
    )


def _month_first(text: str) -> datetime | None:
    parts = re.match(r"\s*(\d\d?)-(\d\d?)-(\d{4})\s*(\d\d?)?:?(\d\d)?:?(\d\d)?", text)
    return moment(*parts.group(3, 1, 2, 4, 5, 6)) if parts else None
