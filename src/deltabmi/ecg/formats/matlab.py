"""MATLAB files without a WFDB header: the struct of CPSC 2018, or one plain matrix."""

import io
import struct
import zlib

import numpy as np
from scipy.io import loadmat

from deltabmi.ecg.facts import stated
from deltabmi.ecg.formats.common import MAX_BYTES, Request, from_array
from deltabmi.ecg.record import STANDARD_LEADS, Ecg
from deltabmi.errors import EcgError

COMPRESSED = 15


def read(request: Request) -> Ecg:
    variables = loadmat(io.BytesIO(_unpacked(request.content())), simplify_cells=True)
    if isinstance(ecg := variables.get("ECG"), dict) and ecg.keys() == {"sex", "age", "data"}:
        facts = stated(age=(ecg["age"], "y"), sex=ecg["sex"])
        return from_array(ecg["data"], request.declared, facts, fs=500, unit="mV", leads=STANDARD_LEADS)
    matrices = [value for value in variables.values() if isinstance(value, np.ndarray) and value.size >= 100]
    if len(matrices) != 1:
        raise EcgError("unsupported MATLAB file", "it needs a .hea file, the struct of CPSC 2018, or just one matrix")
    return from_array(matrices[0], request.declared)


def _unpacked(content: bytes) -> bytes:
    """SciPy would unpack variables without any bound."""
    parts, at, room = [content[:128]], 128, MAX_BYTES
    while at < len(content):
        kind, size = struct.unpack_from("<II", content, at)
        part, at = content[at : at + 8 + size], at + 8 + size
        parts.append(zlib.decompressobj().decompress(part[8:], room) if kind == COMPRESSED else part)
        if (room := room - len(parts[-1])) <= 0:
            raise EcgError(f"unpacks to more than {MAX_BYTES // 2**20} MB")
    return b"".join(parts)
