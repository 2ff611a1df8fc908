"""SCP-ECG up to version 2: plain samples, or differences in the standard's own Huffman code."""

import struct
from binascii import crc_hqx
from datetime import datetime

import numpy as np

from deltabmi.ecg.facts import Facts, Quantity, moment, stated
from deltabmi.ecg.formats.common import Request, assembled, require_few
from deltabmi.ecg.record import NUMBERED_LEADS, Ecg
from deltabmi.errors import EcgError

PATIENT, HUFFMAN, LEADS, RHYTHM = 1, 2, 3, 6
STANDARD_TABLE = 19999
UNITS = {4: ("", "y", "m", "w", "d", "h"), 6: ("", "cm", "in", "mm"), 7: ("", "kg", "g", "lb", "oz")}  # by tag

# A code is a run of ones for the size, a zero and a sign. Nine ones lead to 8 plain bits, and ten to 16.
_ONES = 10 - np.frexp(1023 - np.arange(1024))[1]  # that begin any ten bits
_LENGTHS = np.select([_ONES == 0, _ONES == 9, _ONES == 10], [1, 18, 26], _ONES + 2).astype(np.uint8)


def read(request: Request) -> Ecg:
    data = request.content()
    checksum, size = struct.unpack_from("<HI", data)
    if size > len(data) or crc_hqx(data[2:size], 0xFFFF) != checksum:
        raise EcgError("damaged SCP-ECG file", "its checksum is wrong")
    pointers = struct.iter_unpack("<HII", data[22:122])
    sections = {number: data[at + 15 : at - 1 + length] for number, length, at in pointers if length > 16 and at}
    if RHYTHM not in sections:
        return assembled([], 0, Facts())
    count, flags = sections[LEADS][:2]
    nanovolts, microseconds, order, bimodal = struct.unpack_from("<HHBB", sections[RHYTHM])
    own_table = HUFFMAN in sections and int.from_bytes(sections[HUFFMAN][:2], "little") != STANDARD_TABLE
    unsupported = {
        "version 3": data[15] >= 30,
        "reference-beat subtraction": flags & 1,
        "its own code table": own_table,
    }
    for feature, used in (unsupported | {"bimodal compression": bimodal}).items():
        if used:
            raise EcgError("unsupported SCP-ECG file", f"it has {feature}; export it uncompressed, or as DICOM")

    definitions = list(struct.iter_unpack("<IIB", sections[LEADS][2 : 2 + 9 * count]))
    require_few(count * max(last for _, last, _ in definitions))
    sizes, at, leads = struct.unpack_from(f"<{count}H", sections[RHYTHM], 6), 6 + 2 * count, []
    for (first, last, number), size in zip(definitions, sizes, strict=True):
        packed, samples = sections[RHYTHM][at : at + size], last - first + 1
        at += size
        values = _huffman(packed, samples) if HUFFMAN in sections else np.frombuffer(packed, "<i2", samples)
        leads.append((NUMBERED_LEADS.get(number, f"lead {number}"), _summed(values, order) * (nanovolts / 1e6)))
    earliest = min(first for first, _, _ in definitions)
    starts = [first - earliest for first, _, _ in definitions]
    return assembled(leads, round(1e6 / microseconds, 6), _facts(sections.get(PATIENT, b"")), starts)


def _huffman(packed: bytes, samples: int) -> np.ndarray:
    words = np.ndarray(len(packed), ">u8", packed + bytes(7), strides=1)  # one starts at each byte
    ahead = (words[:, None] << np.arange(8, dtype=np.uint64)).ravel()  # and now at each bit
    lengths, at = _LENGTHS[(ahead >> np.uint64(54)).astype(np.intp)].tobytes(), 0
    starts = [0] + [at := at + lengths[at] for _ in range(samples - 1)]
    codes = ahead[starts].astype(np.int64)
    ones = _ONES[codes >> 54 & 1023]
    small = np.where(codes << ones + 1 < 0, -ones, ones)
    return np.select([ones == 9, ones == 10], [codes << 10 >> 56, codes << 10 >> 48], small)


def _summed(values: np.ndarray, order: int) -> np.ndarray:
    values = values.astype(np.int64)
    if order == 2:  # the first two values are samples, not differences
        values[1] -= 2 * values[0]
        return values.cumsum().cumsum()
    return (values, values.cumsum())[order]


def _facts(section: bytes) -> Facts:
    tags, at = {}, 0
    while at + 3 <= len(section):
        tag, size = struct.unpack_from("<BH", section, at)
        tags[tag], at = section[at + 3 : at + 3 + size], at + 3 + size

    def field(tag: int, size: int) -> bytes:
        return tags.get(tag, b"")[:size].ljust(size, b"\0")

    def words(value: bytes) -> str:
        return value.partition(b"\0")[0].decode("latin-1")

    def day(tag: int, *clock: int) -> datetime | None:
        return moment(*struct.unpack("<HBB", field(tag, 4)), *clock)

    def quantity(tag: int) -> Quantity:
        value, unit = struct.unpack("<HB", field(tag, 3))
        return value, dict(enumerate(UNITS[tag])).get(unit)

    return stated(
        words(tags.get(2, b"")),
        day(25, *field(26, 3)),
        words(field(14, 14)[8:]),
        age=quantity(4),
        born=day(5),
        sex={1: "m", 2: "f"}.get(field(8, 1)[0]),
        height=quantity(6),
        weight=quantity(7),
    )
