"""GE CardioSoft XML, as in UK Biobank."""

from deltabmi.ecg.facts import Facts, Quantity, moment, stated
from deltabmi.ecg.formats.common import Declared, assembled, voltage
from deltabmi.ecg.formats.xml_files import Element, find, find_all, integers, text
from deltabmi.ecg.record import Ecg

DAY, CLOCK = ("Year", "Month", "Day"), ("Hour", "Minute", "Second")


def read(root: Element, declared: Declared) -> Ecg:
    strip = find(root, "StripData")  # the median beats have the same tags, elsewhere
    if not (waveforms := find_all(strip, "WaveformData")):
        return assembled([], 0, Facts())
    step = float(text(strip, "Resolution").replace(",", ".")) * voltage(text(strip, "Resolution", "units"), declared)
    leads = [(lead.get("lead", ""), integers((lead.text or "").replace(",", " ")) * step) for lead in waveforms]
    patient = find(root, "PatientInfo")

    def quantity(name: str) -> Quantity:
        return text(patient, name), text(patient, name, "units")

    facts = stated(
        text(patient, "PID"),
        moment(*(text(root, f"ObservationDateTime/{part}") for part in (*DAY, *CLOCK))),
        text(root, "ClinicalInfo/DeviceInfo/Desc"),
        age=quantity("Age"),
        born=moment(*(text(patient, f"BirthDateTime/{part}") for part in DAY)),
        sex=text(patient, "Gender"),
        height=quantity("Height"),
        weight=quantity("Weight"),
    )
    return assembled(leads, float(text(strip, "SampleRate")), facts)
