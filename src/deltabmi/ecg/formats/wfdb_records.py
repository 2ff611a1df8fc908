"""WFDB records, with .dat or .mat signal files, through wfdb."""

import math
import re

import numpy as np
import wfdb

from deltabmi.ecg.facts import stated
from deltabmi.ecg.formats.common import Request, millivolts_per, require_few, voltage
from deltabmi.ecg.record import STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import EcgError

RECORD_LINE = re.compile(rb"^[ \t]*[^#\s]\S*[ \t]+(\d+)[ \t]+([\d.]+)\S*[ \t]+(\d+)", re.M)  # leads, rate, samples


def read(request: Request) -> Ecg:
    header, stop = request.path, None
    if line := RECORD_LINE.search(request.content()):
        wanted = math.ceil(request.seconds * float(line[2])) if request.seconds else int(line[3])
        stop = wanted if 0 < wanted < int(line[3]) else None
        require_few(int(line[1]) * (stop or int(line[3])))
    try:
        record = wfdb.read_record(header, layout="uniform", resolution=32, stop=stop)
    except FileNotFoundError:
        raise EcgError("signal file not found", f"named in {header.name}") from None

    metadata, rows, leads, scales = record.metadata, [], [], []
    for row, channel in enumerate(metadata.channels):
        lead, unit = lead_name(channel.logical.name or ""), channel.logical.units or "mV"
        if lead in STANDARD_LEADS or millivolts_per(unit):
            rows.append(row)
            leads.append(lead)
            scales.append(voltage(unit, request.declared))
    if not {*leads} & {*STANDARD_LEADS} and len(request.declared.names or ()) == len(leads):
        leads = list(map(lead_name, request.declared.names or ()))
    signal = record.signals.values.T[rows] * np.array(scales, dtype=np.float32)[:, None]
    names = sorted({channel.storage.file_name for channel in metadata.channels if channel.storage})
    notes = {key.lower(): value for key, value in re.findall(r"<?(\w+)>?:\s*(\S+)", " ".join(metadata.comments or ()))}
    facts = stated(notes.get("subject_id"), metadata.base_datetime, age=(notes.get("age"), "y"), sex=notes.get("sex"))
    return Ecg(signal, float(metadata.fs), tuple(leads), (header, *map(header.with_name, names)), facts)
