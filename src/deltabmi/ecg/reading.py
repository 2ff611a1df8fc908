"""Finds and reads ECG files."""

import os
from pathlib import Path

import numpy as np

from deltabmi.ecg.record import STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import DeltaBMIError, EcgError

MILLIVOLTS_PER_UNIT = {"mv": 1.0, "uv": 1e-3, "µv": 1e-3, "μv": 1e-3, "v": 1e3, "nv": 1e-6}


def read_ecg(path: str | os.PathLike[str]) -> Ecg:
    """Read a local WFDB record, named by its .hea file, its signal file or their common stem."""
    import wfdb

    header = _header_of(Path(path).absolute())  # an absolute Path is never taken for a URL
    try:
        record = wfdb.read_record(header, layout="uniform", resolution=32)
    except FileNotFoundError:
        raise EcgError("signal file not found", f"named in {header.name}") from None
    except Exception as error:  # wfdb reports damaged files through many exception types
        raise EcgError("unreadable WFDB record", f"{header.name}: {error}") from None

    channels = record.metadata.channels
    rows, leads, scales = [], [], []
    for row, channel in enumerate(channels):
        lead = lead_name(channel.logical.name or "")
        scale = MILLIVOLTS_PER_UNIT.get((channel.logical.units or "mV").lower())
        if scale is not None:
            rows.append(row)
            leads.append(lead)
            scales.append(scale)
        elif lead in STANDARD_LEADS:
            raise EcgError("unknown voltage unit", f"'{channel.logical.units}' in {header.name}; use mV or uV")
    signal = record.signals.values.T[rows] * np.array(scales, dtype=np.float32)[:, None]
    names = sorted({channel.storage.file_name for channel in channels if channel.storage})
    return Ecg(signal, float(record.metadata.fs), tuple(leads), (header, *map(header.with_name, names)))


def find_ecgs(path: Path) -> list[Path]:
    """The file itself, or every WFDB header below a folder."""
    if not path.is_dir():
        if not path.exists() and not Path(f"{path}.hea").exists():
            raise DeltaBMIError(f"{path} does not exist. Give an ECG file or a folder of them.")
        return [path]
    found = sorted(file for file in path.rglob("*.hea") if not file.name.startswith("._"))
    if not found:
        raise DeltaBMIError(f"{path} holds no WFDB record (a .hea file beside its signal file).")
    return found


def _header_of(path: Path) -> Path:
    header = path.with_suffix(".hea") if path.suffix in (".hea", ".dat", ".mat") else Path(f"{path}.hea")
    if header.is_file():
        return header
    if path.exists():
        raise EcgError("not a WFDB record", f"{path.name} has no .hea file; WFDB is the supported format")
    raise EcgError("file not found", str(header))
