import re
import struct
import zlib
from base64 import b64encode
from binascii import crc_hqx

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import deltabmi
from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.preprocessing import prepare_files
from deltabmi.ecg.reading import find_ecgs
from deltabmi.ecg.record import STANDARD_LEADS
from deltabmi.errors import EcgError
from tests.helpers import heartbeat, write_ecg, write_muse

DEFAULT = deltabmi.build("model", "resnet").preprocessing
DECLARED = {
    "contec_limb_only.csv": (800, "5uV"),
    "batch_uv_int16.npy": (500, "uV"),
    "csv_semicolon_mv.csv": (None, "mV"),
}
SIGNAL = heartbeat().round(3)


@pytest.fixture(scope="module")
def formats(real_data):
    return real_data / "formats"


def test_every_sample_gives_its_expected_values(formats):
    expected = pd.read_csv(formats / "expected.csv")
    assert len(expected) >= 27
    for _, row in expected.iterrows():
        key = f"#{row.record.split()[-1]}" if isinstance(row.record, str) else ""
        fs, unit = DECLARED.get(row.file.partition("/")[2], (None, None))
        ecg = deltabmi.read_ecg(formats / f"{row.file}{key}", fs, unit, "standard")
        assert (ecg.fs, ecg.signal.shape[1]) == (row.rate_hz, row.samples), row.file
        for lead in ("I", "II", "V1", "V5"):
            values = pd.Series(ecg.select([lead])[0, : row.p2p_over_first_n])
            wanted = [row[f"{lead}_{name}_mv"] for name in ("p2p", "s0", "s1", "s2")]
            assert [values.max() - values.min(), *values[:3]] == pytest.approx(wanted, abs=1e-4, nan_ok=True), row.file
        read = np.array([ecg.facts.age, ecg.facts.height, ecg.facts.weight], float)
        assert read == pytest.approx([row.age_years, row.height_cm, row.weight_kg], abs=0.01, nan_ok=True), row.file
        assert ecg.facts.sex == {"M": "male", "F": "female"}.get(row.sex), row.file


def test_scp_decodes_to_every_sample_of_its_dicom_copy(formats):
    paths = [formats / "real" / f"toolkit_example.{suffix}" for suffix in ("scp", "dcm")]
    scp, dicom = (deltabmi.read_ecg(path).select(STANDARD_LEADS) for path in paths)
    np.testing.assert_allclose(scp, dicom, atol=1e-6)
    assert len({ecg.twin for ecg in prepare_files(paths, DEFAULT)}) == 1


@pytest.mark.parametrize("name", ["philips_1_03.XML", "philips_1_04.xml", "philips_1_04_01.xml"])
def test_every_philips_lead_stays_in_range_to_its_end(formats, name):
    """An error anywhere in a lead would be summed twice, and grow to its end."""
    signal = deltabmi.read_ecg(formats / "real" / name).signal
    assert np.abs(signal).max() < 5
    assert np.abs(signal[3:6, :5000].sum(axis=0)).max() < 0.03


def test_the_format_is_told_by_content(formats, tmp_path):
    for name in ("toolkit_example.dcm", "toolkit_example.scp", "muse_example1.xml"):
        (tmp_path / name[-3:]).write_bytes((formats / "real" / name).read_bytes())
    (tmp_path / "visits.csv").write_text("person_id,bmi\n1,20\n")
    (tmp_path / "notes.txt").write_text("nothing")
    assert [deltabmi.read_ecg(path).signal.shape[1] for path in find_ecgs(tmp_path)] == [5000] * 3


def scp_file(rhythm, samples, huffman, order=0, flags=4):
    bodies = {
        3: struct.pack("<BBIIB", 1, flags, 1, samples, 2),
        6: struct.pack("<HHBBH", 1000, 2000, order, 0, len(rhythm)) + rhythm,
    }
    bodies |= {2: struct.pack("<H", 19999)} if huffman else {}
    pointers, sections = b"", b""
    for number in range(12):
        section = (
            struct.pack("<HHI8x", 0, number, 16 + len(bodies[number])) + bodies[number] if number in bodies else b""
        )
        pointers += struct.pack("<HII", number, len(section), (143 + len(sections)) * bool(section))
        sections += section
    body = struct.pack("<IHHIBB6s", 142 + len(sections), 0, 0, 136, 20, 20, b"SCPECG") + pointers + sections
    return struct.pack("<H", crc_hqx(body, 0xFFFF)) + body


@given(st.lists(st.integers(-9, 9) | st.integers(-32768, 32767), min_size=3, max_size=40))
def test_scp_reads_any_value_plain_or_coded(tmp_path_factory, values):
    def code(value):
        if abs(value) <= 8:
            return "1" * abs(value) + "0" + (str(int(value < 0)) if value else "")
        return f"1111111110{value & 0xFF:08b}" if -128 <= value < 128 else f"1111111111{value & 0xFFFF:016b}"

    path, coded = tmp_path_factory.getbasetemp() / "a.scp", np.packbits([*map(int, "".join(map(code, values)))])
    for rhythm, huffman, order, wanted in [
        (np.array(values, "<i2").tobytes(), False, 0, values),
        (coded.tobytes(), True, 1, np.cumsum(values)),
    ]:
        path.write_bytes(scp_file(rhythm, len(values), huffman, order))
        np.testing.assert_allclose(deltabmi.read_ecg(path).select(["II"])[0], np.divide(wanted, 1000), rtol=1e-6)
    path.write_bytes(scp_file(coded.tobytes(), len(values), True, flags=5))
    with pytest.raises(EcgError, match="reference-beat subtraction"):
        deltabmi.read_ecg(path)


def test_philips_xli_takes_values_past_16_bits_and_no_calibration_second(tmp_path):
    errors = np.r_[np.full(200, -3), np.zeros(297, int)]
    stored = np.r_[0, 0, errors + 64, 64].astype(">i2").view(np.uint8).reshape(-1, 2).T.ravel()
    packed = np.packbits([int(bit) for byte in [*stored, 1023] for bit in f"{byte:010b}"]).tobytes()
    (tmp_path / "a.xml").write_text(
        '<restingecgdata><waveforms><parsedwaveforms compression="XLI" leadlabels="V1" durationperchannel="1000" '
        f'samplespersecond="500" resolution="1">{b64encode(struct.pack("<Ihh", len(packed), 1, 0) + packed).decode()}'
        "</parsedwaveforms></waveforms></restingecgdata>"
    )
    signal = deltabmi.read_ecg(tmp_path / "a.xml").signal[0]
    assert (len(signal), signal[-1]) == (500, pytest.approx(-errors.cumsum().sum() / 1000))
    assert signal[-1] > 32.767


def test_muse_takes_the_rhythm_ignores_extra_leads_and_keeps_no_name(tmp_path):
    path = write_muse(
        tmp_path / "a.xml", np.vstack([SIGNAL[:1], SIGNAL]), leads=("V3R", *STANDARD_LEADS), kinds=("Rhythm", "Median")
    )
    ecg = deltabmi.read_ecg(path)
    np.testing.assert_allclose(ecg.select(STANDARD_LEADS), SIGNAL, atol=0.003)
    assert ecg.facts.age == 58
    assert not re.search("Surname|1961", repr(ecg))
    with pytest.raises(EcgError, match="no rhythm waveform"):
        deltabmi.read_ecg(write_muse(path, SIGNAL, kinds=("Median",)))


TABLE = pd.DataFrame(SIGNAL.T, columns=STANDARD_LEADS)


@pytest.mark.parametrize(
    ("text", "declared"),
    [
        (TABLE.to_csv(index=False), {"fs": 500, "unit": "mV"}),
        ("Export of a cart\n\n" + TABLE.to_csv(index=False, sep=";", decimal=","), {"fs": 500, "unit": "mV"}),
        (TABLE.to_csv(index=False, header=False, sep=" "), {"fs": 500, "unit": "mV", "leads": "standard"}),
        (TABLE.to_csv(index=False, decimal=",").replace("\n", "\r\n"), {"fs": 500, "unit": "mV"}),
        (
            (1000 * TABLE).add_suffix(" (µV)").set_axis(pd.RangeIndex(0, 10_000, 2, name="Time [ms]")).to_csv(),
            {"fs": 1},
        ),
        (TABLE[list(STANDARD_LEADS[::-1])].add_prefix("lead_").add_suffix("_mV").to_csv(sep="\t"), {"fs": 500}),
    ],
    ids=range(6),
)
def test_csv_as_people_save_it(tmp_path, text, declared):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8-sig", newline="")
    ecg = deltabmi.read_ecg(tmp_path / "a.csv", **declared)
    assert ecg.fs == 500
    np.testing.assert_allclose(ecg.select(STANDARD_LEADS), SIGNAL, atol=1e-5)


def test_arrays_need_their_rate_unit_and_leads_and_may_hold_many(tmp_path):
    np.save(tmp_path / "many.npy", np.stack([SIGNAL, 2 * SIGNAL]))
    savemat(tmp_path / "one.mat", {"val": SIGNAL.T}, do_compression=True)
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["tracings"] = np.stack([SIGNAL.T, 2 * SIGNAL.T])
    paths = find_ecgs(tmp_path)
    assert [path.name for path in paths] == ["many.npy#0", "many.npy#1", "one.mat", "rows.h5#0", "rows.h5#1"]
    assert all("ecg.fs=500 ecg.unit=mV ecg.leads" in ecg.problem for ecg in prepare_files(paths, DEFAULT))
    for path, gain in zip(paths, (1, 2, 1, 1, 2), strict=True):
        np.testing.assert_allclose(deltabmi.read_ecg(path, 500, "mV", "standard").signal, gain * SIGNAL, atol=1e-6)


def test_only_the_start_of_a_long_recording_is_read(tmp_path, monkeypatch):
    path = write_ecg(tmp_path / "a", np.tile(SIGNAL, 4))
    monkeypatch.setattr("deltabmi.ecg.formats.common.MAX_SAMPLES", 100_000)
    assert prepare_files([path], DEFAULT)[0].problem == ""
    with pytest.raises(EcgError, match="more than 100,000 samples"):
        deltabmi.read_ecg(path)


def test_files_past_a_limit_or_of_another_kind_are_refused_at_once(tmp_path):
    laughs = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    zeros = zlib.compress(bytes(300 * 2**20), 1)
    files = {
        "laughs.xml": (f'<!DOCTYPE r [<!ENTITY a0 "x">{laughs}]><RestingECG>&a9;</RestingECG>', "limits|entities"),
        "outside.xml": ('<!DOCTYPE r [<!ENTITY a SYSTEM "deep.xml">]><RestingECG>&a;</RestingECG>', "entities"),
        "deep.xml": ("<a>" * 5000 + "</a>" * 5000, "limits"),
        "other.xml": ("<ECG/>", "supported are GE MUSE"),
        "scan.pdf": ("%PDF-1.4", "supported are MUSE"),
        "zeros.mat": (
            b"MATLAB 5".ljust(124) + b"\0\1IM" + struct.pack("<II", 15, len(zeros)) + zeros,
            "unpacks to more",
        ),
        "huge.xml": ("<RestingECG>", "larger than 256 MB"),
        "pickled.npy": ("", "unreadable NumPy"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    np.save(tmp_path / "pickled.npy", np.array([{}]), allow_pickle=True)
    with (tmp_path / "huge.xml").open("r+b") as file:
        file.truncate(2**30)
    for name, (_, message) in files.items():
        with pytest.raises(EcgError, match=message):
            deltabmi.read_ecg(tmp_path / name)


FUZZED = ["muse_example1.xml", "philips_1_03.XML", "aecg_philips.xml", "toolkit_example.scp", "toolkit_example.dcm"]
FUZZED += ["../constructed/cardiosoft_ukb_layout.xml", "../constructed/csv_semicolon_mv.csv"]


@pytest.mark.parametrize("name", FUZZED)
@settings(max_examples=60)
@given(st.randoms(use_true_random=False))
def test_a_damaged_file_gives_a_finite_row_or_a_reason(formats, tmp_path_factory, name, random):
    content = bytearray((formats / "real" / name).read_bytes())
    numbers = [found.span() for found in re.finditer(rb'(?<=[>"])[\d.]+(?=[<"])', content)]
    for _ in range(random.randint(1, 4)):
        at = random.randrange(random.choice([600, len(content)]))
        content[at : at + 1] = random.choice([b"0", b"9", b"A", b"/", b"\xff", b"\0", b"-"])
    if numbers and random.random() < 0.7:
        content[slice(*random.choice(numbers))] = random.choice([b"", b"0", b"-1", b"1e30", b"nan", b"999999999"])
    if name.endswith("scp"):  # or the checksum would catch it all
        content[:2] = struct.pack("<H", crc_hqx(content[2:], 0xFFFF))
    (path := tmp_path_factory.getbasetemp() / "fuzzed").write_bytes(content)
    (prepared,) = prepare_files([path], DEFAULT, Declared(unit="mV"))
    assert prepared.reason or np.isfinite(prepared.row).all()
