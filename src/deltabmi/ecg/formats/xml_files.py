"""The one XML parser, and the choice among the vendors' layouts."""

from importlib import import_module
from typing import Any

import numpy as np
from lxml import etree

from deltabmi.ecg.formats.common import Request
from deltabmi.ecg.record import Ecg
from deltabmi.errors import EcgError

READERS = {"RestingECG": "muse", "CardiologyXML": "cardiosoft", "restingecgdata": "philips", "AnnotatedECG": "aecg"}
SUPPORTED = "GE MUSE, GE CardioSoft, Philips Sierra and HL7 aECG"

Element = Any


def read(request: Request) -> Ecg:
    # Without huge_tree, libxml2 refuses nesting past 256 levels and texts over 10 MB.
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_blank_text=True
    )
    try:
        root = etree.fromstring(request.content(), parser)
    except etree.XMLSyntaxError as error:  # its message may quote the file, and so a name
        raise EcgError("damaged XML, or past the parser's limits", f"line {error.lineno}") from None
    if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():
        raise EcgError("XML that declares entities")
    if (name := etree.QName(root).localname) not in READERS:
        raise EcgError("unsupported XML", f"its root is <{name[:40]}>; supported are {SUPPORTED}")
    return import_module(f"{__package__}.{READERS[name]}").read(root, request.declared)


def find_all(node: Element, path: str) -> list[Element]:
    """In any namespace. Below an absent node there is nothing."""
    return [] if node is None else node.findall(_anywhere(path))


def find(node: Element, path: str) -> Element:
    return None if node is None else node.find(_anywhere(path))


def text(node: Element, path: str, attribute: str = "") -> str:
    """An element's text or one of its attributes; empty if there is none."""
    found = find(node, path)
    return "" if found is None else ((found.get(attribute) if attribute else found.text) or "").strip()


def integers(digits: str) -> np.ndarray:
    return np.fromstring(digits, np.int64, sep=" ") if digits.strip() else np.empty(0, np.int64)


def _anywhere(path: str) -> str:
    return "/".join(step if step in (".", "") else f"{{*}}{step}" for step in path.split("/"))
