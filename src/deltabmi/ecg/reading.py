"""Finds ECG files, and tells their formats apart by content. FILE#KEY names one recording of a file with many."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from deltabmi.ecg.formats.common import Declared, Request
from deltabmi.ecg.formats.delimited import HEAD_BYTES, layout_of
from deltabmi.ecg.record import Ecg
from deltabmi.errors import DeltaBMIError, EcgError

SUPPORTED = "MUSE, CardioSoft, Philips and HL7 aECG XML, DICOM, SCP-ECG, EDF, WFDB, MATLAB, HDF5, NumPy and CSV"
FORMATS = {  # module: how its files begin, and what to call one
    "dicom": (rb".{128}DICM", "DICOM file"),
    "scp": (rb".{8}\x00\x00.{6}SCPECG", "SCP-ECG file"),
    "xml_files": (rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\x00]*<", "XML file"),
    "edf": (rb"0 {7}.{160}\d\d.\d\d.\d\d", "EDF file"),
    "npy": (rb"\x93NUMPY", "NumPy file"),
    "hdf5": (rb"\x89HDF", "HDF5 file"),
    "matlab": (rb"MATLAB 5", "MATLAB file"),
    "wfdb_records": (rb"(?!)", "WFDB record"),
    "delimited": (rb"(?!)", "CSV file"),
}
ECG_SUFFIXES = {".xml", ".dcm", ".scp", ".edf", ".mat", ".npy", ".h5", ".hdf5"}  # a damaged one still gets its row
TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
MANY_IN_ONE = ("npy", "hdf5")


def read_ecg(
    path: str | os.PathLike[str], fs: float | None = None, unit: str | None = None, leads: Sequence[str] | None = None
) -> Ecg:
    """Read a local file. `fs`, `unit` and `leads` count only where it does not state them itself."""
    return read_recording(Path(path), Declared(fs, unit, leads if isinstance(leads, str) else leads and tuple(leads)))  # type: ignore[arg-type]


def read_recording(name: Path, declared: Declared, seconds: float | None = None) -> Ecg:
    path, key = _located(name.absolute())  # an absolute Path is never taken for a URL
    kind = None
    try:
        if not (kind := _format_of(path)):
            raise EcgError("not a supported ECG format", f"{path.name}; supported are {SUPPORTED}")
        with np.errstate(all="ignore"):
            ecg: Ecg = _reader(kind).read(Request(path, key, declared, seconds))
    except EcgError:
        raise
    except Exception as error:  # damage shows through many exception types, whose texts may quote a name
        detail = error.strerror if isinstance(error, OSError) and error.strerror else "it is damaged or cut short"
        raise EcgError(f"unreadable {FORMATS[kind][1] if kind else 'file'}", f"{path.name}: {detail}") from None
    return ecg if ecg.files else replace(ecg, files=(path,))


def find_ecgs(path: Path) -> list[Path]:
    """The recordings in a file, or in a folder at any depth."""
    if not path.is_dir():
        if not path.exists() and not _is_file(Path(f"{path}.hea")) and not _is_file(_split(path)[0]):
            raise DeltaBMIError(f"{path} does not exist. Give an ECG file or a folder of them.")
        return recordings_in(path)
    if not (found := [name for file in ecg_files(path) for name in recordings_in(file)]):
        raise DeltaBMIError(f"{path} holds no ECG file. Supported are {SUPPORTED}.")
    return found


def recordings_in(path: Path) -> list[Path]:
    try:
        keys = _reader(kind).keys(path) if (kind := _format_of(path)) in MANY_IN_ONE else [""]
    except Exception:  # reading it will say what is wrong
        keys = [""]
    return [Path(f"{path}#{key}") if key else path for key in keys or [""]]


def ecg_files(folder: Path) -> Iterator[Path]:
    """All but hidden files, tables, and the signal files of WFDB records."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        records = {name.removesuffix(".hea") for name in names if name.endswith(".hea")}
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            suffix = path.suffix.lower()
            if suffix in (".dat", ".mat") and path.stem in records:
                continue
            if suffix == ".hea" or suffix in ECG_SUFFIXES or _seems_an_ecg(path):
                yield path


def _seems_an_ecg(path: Path) -> bool:
    try:
        kind = _format_of(path)
    except OSError:
        return False
    if kind == "delimited":
        return path.suffix.lower() in TEXT_SUFFIXES
    return not path.suffix if kind == "xml_files" else kind is not None and path.name != "DICOMDIR"


def _format_of(path: Path) -> str | None:
    if path.suffix == ".hea":
        return "wfdb_records"
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    known = next((kind for kind, (start, _) in FORMATS.items() if re.match(start, head, re.S)), None)
    return known or ("delimited" if b"\0" not in head and layout_of(head) else None)


def _reader(kind: str) -> ModuleType:
    return import_module(f"deltabmi.ecg.formats.{kind}")


def _located(name: Path) -> tuple[Path, str]:
    """A WFDB record may be named by its header, its signal file or their common stem."""
    header = name.with_suffix(".hea") if name.suffix in (".hea", ".dat", ".mat") else Path(f"{name}.hea")
    for path, key in ((header, ""), (name, ""), _split(name)):
        if _is_file(path):
            return path, key
    raise EcgError("file not found", str(name))


def _split(name: Path) -> tuple[Path, str]:
    file, mark, key = str(name).rpartition("#")
    return (Path(file), key) if mark else (name, "")


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises for a name that is too long, or not permitted
