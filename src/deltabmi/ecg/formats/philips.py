"""Philips Sierra XML, versions 1.03 and 1.04."""

import struct
from binascii import a2b_base64

import numpy as np

from deltabmi.ecg.facts import Facts, Quantity, stated, year_first
from deltabmi.ecg.formats.common import Declared, assembled, require_few
from deltabmi.ecg.formats.xml_files import Element, find, integers, text
from deltabmi.ecg.record import LIMB_LEADS, STANDARD_LEADS, Ecg
from deltabmi.errors import EcgError

CODE_BITS, END = 10, 1023
SINGLE_BYTES = [bytes([byte]) for byte in range(256)]


def read(root: Element, declared: Declared) -> Ecg:
    waves, signal = find(root, "waveforms/parsedwaveforms"), find(root, "dataacquisition/signalcharacteristics")
    if waves is None:
        return assembled([], 0, Facts())
    fs = float(waves.get("samplespersecond") or text(signal, "samplingrate"))
    microvolts = float(waves.get("resolution") or text(signal, "resolution") or text(signal, "signalresolution"))
    labels = waves.get("leadlabels", "").split()
    if not labels and text(signal, "acquisitiontype").upper() not in ("STD-12", "10-WIRE"):
        raise EcgError("unsupported Philips file", "it names no leads, and is no standard 12-lead recording")
    labels = labels or list(STANDARD_LEADS)
    samples = round(float(waves.get("durationperchannel")) * fs / 1000)
    require_few(samples * len(labels))

    compression = (waves.get("compression") or waves.get("compressmethod") or "").upper()
    if waves.get("dataencoding", "").lower() == "plain":
        counts = integers(waves.text or "").reshape(-1, samples)
    elif waves.get("compressflag", "").lower() == "false" or compression in ("", "UNCOMPRESSED"):
        counts = np.frombuffer(a2b_base64(waves.text), "<i2").reshape(-1, samples)
    elif compression == "XLI":
        counts = _xli(a2b_base64(waves.text), len(labels), samples)
        if labels[:6] == list(LIMB_LEADS):
            _restore_limb_leads(counts)
    else:
        raise EcgError("unsupported Philips file", f"compression '{compression[:20]}'")
    return assembled(list(zip(labels, counts[: len(labels)] * (microvolts / 1000), strict=True)), fs, _facts(root))


def _xli(data: bytes, leads: int, samples: int) -> np.ndarray:
    """Each lead is LZW-packed second differences, with all high bytes before all low ones."""
    counts, at = np.empty((leads, samples), np.int64), 0
    for lead in counts:
        size, _, first_error = struct.unpack_from("<Ihh", data, at)
        unpacked = _lzw(data[at + 8 : at + 8 + size], 2 * samples + 2)
        at += 8 + size
        high, low = np.frombuffer(unpacked + b"\0" * (len(unpacked) % 2), np.int8).reshape(2, -1)
        values = (high.astype(np.int64) << 8 | low.view(np.uint8))[:samples]
        errors = np.concatenate([[0, first_error], values[2:-1] - 64])
        lead[0] = values[0]
        lead[1:] = values[0] + np.cumsum(values[1] - values[0] - np.cumsum(errors))
    return counts


def _lzw(packed: bytes, most: int) -> bytes:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8), count=len(packed) * 8 // CODE_BITS * CODE_BITS)
    codes = bits.reshape(-1, CODE_BITS) @ (1 << np.arange(CODE_BITS, dtype=np.int16)[::-1])
    codes = codes[: np.argmax(np.append(codes, END) == END)].tolist()
    table = SINGLE_BYTES.copy()
    previous = table[codes[0]]
    for code in codes[1 : END - 255]:  # after these the table is full, and stays as it is
        current = table[code] if code != len(table) else previous + previous[:1]
        table.append(previous + current[:1])
        previous = current
    strings = [table[code] for code in codes]
    if sum(map(len, strings)) > most:
        raise EcgError("damaged waveform", "it unpacks to more than its stated duration")
    return b"".join(strings)


def _restore_limb_leads(counts: np.ndarray) -> None:
    """III, aVR, aVL and aVF are stored as what is left after deriving them."""
    one, two, three, right, left, foot = counts[:6]
    three[:] = two - one - three
    right[:] = -right - (one + two) // 2
    left[:] = (one - three) // 2 - left
    foot[:] = (two + three) // 2 - foot


def _facts(root: Element) -> Facts:
    patient = find(root, "patient/generalpatientdata")

    def quantity(name: str, *units: str) -> Quantity:
        return next(((value, unit) for unit in units if (value := text(patient, f"{name}/{unit}"))), (None, None))

    return stated(
        text(patient, "patientid"),
        year_first(f"{text(root, 'dataacquisition', 'date')} {text(root, 'dataacquisition', 'time')}"),
        text(root, "dataacquisition/machine"),
        age=quantity("age", "years", "months", "weeks", "days"),
        born=year_first(text(patient, "age/dateofbirth")),
        sex=text(patient, "sex"),
        height=quantity("height", "cm", "inch"),
        weight=quantity("weight", "kg", "lb"),
    )
