"""DICOM waveforms, through pydicom."""

import io
import re
import warnings
from typing import Any

import numpy as np
import pydicom
from pydicom.waveforms import multiplex_array

from deltabmi.ecg.facts import Facts, stated, year_first
from deltabmi.ecg.formats.common import Request, assembled, require_few, voltage
from deltabmi.ecg.record import NUMBERED_LEADS, STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import EcgError

DEFLATED = b"1.2.840.10008.1.2.1.99"


def read(request: Request) -> Ecg:
    content = request.content()
    if DEFLATED in content[:4096]:  # pydicom would unpack it without any bound
        raise EcgError("unsupported DICOM file", "it is deflated; export it uncompressed")
    with warnings.catch_warnings(action="ignore"):  # they quote values, and real files break many rules
        dataset = pydicom.dcmread(io.BytesIO(content))
        groups = dict(enumerate(dataset.get("WaveformSequence", [])))
        rhythms = [number for number, group in groups.items() if _is_rhythm(group)]
        if not rhythms:
            return assembled([], 0, Facts())
        chosen = max(
            rhythms, key=lambda number: (groups[number].get("WaveformOriginality") == "ORIGINAL", _size(groups[number]))
        )
        group = groups[chosen]
        require_few(_size(group))
        counts = multiplex_array(dataset, chosen, as_raw=True).T
        # Some devices declare zero as padding, though their zeros are signal.
        padding = group.get("WaveformPaddingValue") or b""
        if isinstance(padding, bytes) and any(padding):
            counts = np.where(counts == np.frombuffer(padding, counts.dtype, 1), np.nan, counts)
        leads = []
        for channel, values in zip(group.ChannelDefinitionSequence, counts, strict=True):
            if (label := _label(channel)) in STANDARD_LEADS:
                units = channel.get("ChannelSensitivityUnitsSequence")
                factor = voltage(units[0].CodeValue if units else None, request.declared)
                step = float(channel.get("ChannelSensitivity") or 1)
                step *= float(channel.get("ChannelSensitivityCorrectionFactor") or 1)
                leads.append((label, values * (step * factor) + float(channel.get("ChannelBaseline") or 0) * factor))
        return assembled(leads, float(group.SamplingFrequency), _facts(dataset))


def _is_rhythm(group: Any) -> bool:
    label = str(group.get("MultiplexGroupLabel", "")).upper()
    original = group.get("WaveformOriginality") == "ORIGINAL"
    return "RHYTHM" in label or (original and not re.search("MEDIAN|AVERAGE|REPRESENTATIVE|BEAT", label))


def _size(group: Any) -> int:
    return group.NumberOfWaveformChannels * group.NumberOfWaveformSamples


def _label(channel: Any) -> str:
    source = channel.ChannelSourceSequence[0]
    number = re.fullmatch(r"(?:5\.6\.3-9-|2:)(\d+)", str(source.get("CodeValue", "")))
    if number and int(number[1]) in NUMBERED_LEADS:
        return NUMBERED_LEADS[int(number[1])]
    return lead_name(str(source.get("CodeMeaning") or channel.get("ChannelLabel", "")))


def _facts(dataset: Any) -> Facts:
    age = str(dataset.get("PatientAge") or "")
    acquired = dataset.get("AcquisitionDateTime") or f"{dataset.get('ContentDate')}{dataset.get('ContentTime', '')}"
    return stated(
        dataset.get("PatientID"),
        year_first(acquired),
        dataset.get("ManufacturerModelName"),
        age=(age[:-1], age[-1:]),
        born=year_first(dataset.get("PatientBirthDate")),
        sex=dataset.get("PatientSex"),
        height=(dataset.get("PatientSize"), "m"),
        weight=(dataset.get("PatientWeight"), "kg"),
    )
