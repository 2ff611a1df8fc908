"""Scores and times beats and intervals on LUDB, beside two libraries: python scripts/benchmarks/ludb.py LUDB

The reference for each record is the median of the cardiologists' lead-II marks.
"""

import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from scipy.signal import resample_poly

import deltabmi
from deltabmi.ecg.beats import WORKING_RATE, find_peaks
from deltabmi.ecg.measurements import BAND_HZ, MAINS_HZ, beat_of
from deltabmi.ecg.preprocessing import filtered
from deltabmi.ecg.record import INDEPENDENT_LEADS

INTERVALS = ["PR", "QRS", "QT"]
TOLERANCE = 0.15  # seconds


def read_ludb(root, rate=500):
    """(ECG, marks) for each record. Its header gains scale every lead to 1 mV, so the raw samples are read as µV."""
    records = []
    for header in sorted((root / "data").glob("*.hea")):
        raw = wfdb.read_record(header, layout="uniform", kind="digital").signals.values.T / 1000
        ecg = replace(deltabmi.read_ecg(header), signal=resample_poly(raw, rate, 500, axis=1), fs=rate)
        records.append((ecg, waves_of(wfdb.read_annotations(header.with_suffix(".ii")), 500)))
    return records


def waves_of(annotation, fs):
    """A row per wave, in seconds."""
    marks = pd.DataFrame({"wave": annotation.symbol, "peak": annotation.sample / fs})
    marks["onset"] = marks.peak.shift(1).where(marks.wave.shift(1) == "(")
    marks["end"] = marks.peak.shift(-1).where(marks.wave.shift(-1) == ")")
    waves = marks[marks.wave.isin(["p", "N", "t"])]
    return waves[(waves.wave != "t") | (waves.wave.shift(-1) != "t")]  # a biphasic T has two peaks


def intervals_of(waves):
    before, after = waves.shift(1), waves.shift(-1)
    spans = [
        (waves.onset - before.onset).where(before.wave == "p"),
        waves.end - waves.onset,
        (after.end - waves.onset).where(after.wave == "t"),
    ]
    return [1000 * span[waves.wave == "N"].dropna().median() for span in spans]


def measured(ecg):
    found = deltabmi.measure_ecg(ecg)
    return found.pr_ms, found.qrs_ms, found.qt_ms


def by_wfdb(ecg, leads=("II",)):
    from wfdb.processing import delineate, xqrs_detect

    peaks = xqrs_detect(ecg.select(["II"])[0], ecg.fs, verbose=False)
    return pd.DataFrame(intervals_of(waves_of(delineate(x, ecg.fs, peaks), ecg.fs)) for x in ecg.select(leads)).median()


def neurokit_process(ecg):
    from neurokit2 import ecg_process

    return ecg_process(ecg.select(["II"])[0], int(ecg.fs))[1]


def by_neurokit(ecg):
    try:
        found = neurokit_process(ecg)
    except (ValueError, IndexError, ZeroDivisionError):
        return [np.nan] * 3
    p, onset, end, t = (
        pd.Series(found[f"ECG_{name}"], dtype=float) for name in ("P_Onsets", "R_Onsets", "R_Offsets", "T_Offsets")
    )
    return [1000 / ecg.fs * span.median() for span in (onset - p, end - onset, t - onset)]


def interval_errors(records, method):
    marked = pd.DataFrame([intervals_of(waves) for _, waves in records], columns=INTERVALS)
    found = pd.DataFrame([list(method(ecg)) for ecg, _ in records], columns=INTERVALS)
    return pd.DataFrame(
        {
            "mae": (found - marked).abs().mean(),
            "r": found.corrwith(marked),
            "found_where_marked": (found.notna() & marked.notna()).sum() / marked.count(),
            "invented": (found.notna() & marked.isna()).sum(),
        }
    )


def peak_scores(records):
    """Sensitivity and precision, within the marked span of each record."""
    hits = n_marked = n_found = 0
    for ecg, waves in records:
        marked = waves.peak[waves.wave == "N"].to_numpy()
        found = (
            find_peaks(filtered(ecg.select(INDEPENDENT_LEADS), ecg.fs, BAND_HZ, MAINS_HZ, WORKING_RATE))[0]
            / WORKING_RATE
        )
        found = found[(found >= marked[0] - TOLERANCE) & (found <= marked[-1] + TOLERANCE)]
        hits += (np.abs(found[:, None] - marked) <= TOLERANCE).any(axis=0).sum()
        n_marked, n_found = n_marked + len(marked), n_found + len(found)
    return hits / n_marked, hits / n_found


def show_speed(records):
    jobs = {
        "neurokit2.ecg_process, one lead": neurokit_process,
        "median beat, 12 leads": lambda ecg: beat_of(ecg.signal, ecg.fs),
        "measure_ecg": deltabmi.measure_ecg,
    }
    seconds = {name: [] for name in jobs}
    for ecg, _ in records[:40]:
        for name, job in jobs.items():
            start = time.perf_counter()
            job(ecg)
            seconds[name].append(time.perf_counter() - start)
    medians = pd.DataFrame(seconds).median()
    print(pd.DataFrame({"ms": 1000 * medians, "times as fast": medians.iloc[0] / medians}).round(1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    methods = {
        "deltabmi": measured,
        "wfdb, lead II": by_wfdb,
        "wfdb, median of 12 leads": lambda ecg: by_wfdb(ecg, ecg.leads),
        "neurokit2, lead II": by_neurokit,
    }
    for rate in (500, 100):
        ludb = read_ludb(Path(sys.argv[1]), rate)
        print(f"\n{rate} Hz. R-peak sensitivity and precision: {np.round(peak_scores(ludb), 4)}")
        print(pd.concat({name: interval_errors(ludb, method) for name, method in methods.items()}).round(2))
        if rate == 500:
            show_speed(ludb)
