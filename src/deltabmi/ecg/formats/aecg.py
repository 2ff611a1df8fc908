"""HL7 annotated ECG."""

from deltabmi.ecg.facts import Facts, stated, year_first
from deltabmi.ecg.formats.common import Declared, assembled, voltage
from deltabmi.ecg.formats.xml_files import Element, find, find_all, integers, text
from deltabmi.ecg.record import Ecg

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}


def read(root: Element, declared: Declared) -> Ecg:
    rhythms = [one for one in find_all(root, "component/series") if text(one, "code", "code").upper() == "RHYTHM"]
    if not rhythms:
        return assembled([], 0, Facts())
    # Leads of different sets were not recorded at the same time, so only the fullest set is read.
    sets = [find_all(one, "component/sequence") for one in find_all(rhythms[0], "component/sequenceSet")]
    leads, fs = [], 0.0
    for sequence in max(sets, key=len):
        code, value = text(sequence, "code", "code"), find(sequence, "value")
        if code.startswith("TIME_"):
            step = float(text(value, "increment", "value")) * SECONDS[text(value, "increment", "unit") or "s"]
            fs = round(1 / step, 6)
        elif code.startswith("MDC_ECG_LEAD_"):
            unit = text(value, "scale", "unit")
            scale = float(text(value, "scale", "value")) * voltage(unit, declared)
            origin = float(text(value, "origin", "value") or 0) * voltage(
                text(value, "origin", "unit") or unit, declared
            )
            leads.append((code, origin + scale * integers(text(value, "digits"))))
    subject = find(root, "componentOf/timepointEvent/componentOf/subjectAssignment/subject/trialSubject")
    times = (text(node, f"effectiveTime/{end}", "value") for node in (root, rhythms[0]) for end in ("low", "center"))
    facts = stated(
        text(subject, "id", "extension"),
        next(filter(None, map(year_first, times)), None),
        text(rhythms[0], "author/seriesAuthor/manufacturedSeriesDevice/manufacturerModelName"),
        born=year_first(text(subject, "subjectDemographicPerson/birthTime", "value")),
        sex=text(subject, "subjectDemographicPerson/administrativeGenderCode", "code"),
    )
    return assembled(leads, fs, facts)
