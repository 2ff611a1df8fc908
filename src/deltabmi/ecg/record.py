"""One ECG in millivolts, with its leads known by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from deltabmi.ecg.facts import Facts
from deltabmi.errors import DeltaBMIError, EcgError, suggest

# Each limb lead as a sum of leads I and II. Any two of them give the other four.
LIMB_LEADS = {"I": (1, 0), "II": (0, 1), "III": (-1, 1), "aVR": (-0.5, -0.5), "aVL": (1, -0.5), "aVF": (-0.5, 1)}
STANDARD_LEADS = (*LIMB_LEADS, "V1", "V2", "V3", "V4", "V5", "V6")
INDEPENDENT_LEADS = ("I", "II", *STANDARD_LEADS[6:])
NUMBERED_LEADS = dict(enumerate(INDEPENDENT_LEADS, 1)) | dict(
    enumerate(STANDARD_LEADS[2:6], 61)
)  # in SCP-ECG and DICOM


@cache
def lead_name(label: str) -> str:
    """The standard spelling of a label such as "avr", "DII" or "Lead II"; any other, such as "-aVR", is kept."""
    bare = re.sub(r"^((mdc|ecg|ekg|lead)[\s_-]*)+|^d(?=i)|\s*\(einthoven\)", "", label.strip().lower())
    return next((lead for lead in STANDARD_LEADS if lead.lower() == bare), label)


def chosen_leads(labels: Sequence[str], option: str = "model.leads") -> tuple[str, ...]:
    """The leads that an option names, in standard spelling."""
    leads = tuple(dict.fromkeys(map(lead_name, labels)))
    for lead in leads or ("",):
        if lead not in STANDARD_LEADS:
            raise DeltaBMIError(f"{option} has '{lead}', which is no lead. {suggest(lead, STANDARD_LEADS)}")
    return leads


@dataclass(frozen=True)
class Ecg:
    signal: np.ndarray  # leads × samples, mV, NaN in gaps
    fs: float
    leads: tuple[str, ...]
    files: tuple[Path, ...] = ()
    facts: Facts = Facts()

    @property
    def standard_leads(self) -> tuple[str, ...]:
        """Those of the twelve that it has or can derive."""
        derivable = LIMB_LEADS if len({*self.leads} & {*LIMB_LEADS}) > 1 else ()
        return tuple(lead for lead in STANDARD_LEADS if lead in self.leads or lead in derivable)

    def select(self, leads: Sequence[str]) -> np.ndarray:
        """The named leads in the order asked. A missing limb lead is derived from two others."""
        return np.stack([self._lead(lead) for lead in leads])

    def _lead(self, lead: str) -> np.ndarray:
        if self.leads.count(lead) > 1:
            raise EcgError(f"two channels are named {lead}")
        if lead in self.leads:
            return self.signal[self.leads.index(lead)]
        known = [name for name in LIMB_LEADS if name in self.leads][:2]
        if lead not in LIMB_LEADS or len(known) < 2:
            raise EcgError(f"lead {lead} is missing", f"found {', '.join(self.leads) or 'no lead'}")
        weights = np.linalg.solve(np.array([LIMB_LEADS[name] for name in known]).T, LIMB_LEADS[lead])
        return (weights @ self.select(known)).astype(self.signal.dtype)
