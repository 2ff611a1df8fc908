"""report.html: one file that opens offline, made from stored findings alone."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from itertools import repeat
from typing import TYPE_CHECKING, Any

import jinja2

from deltabmi.plots.style import DPI
from deltabmi.privacy import is_count
from deltabmi.runs.findings import TRAINING_RANK, Section

if TYPE_CHECKING:
    from deltabmi.runs.folder import RunInfo

OPEN_ROWS = 25  # longer tables start folded
SCREEN_DPI = 118
HEADINGS = {"n": "n", "p": "p", "r": "r", "r2": "R²", "mae": "MAE", "hr": "HR", "sd": "SD", "bmi": "BMI", "cpu": "CPU"}
HEADINGS |= {"kl": "KL", "shap": "SHAP", "uv": "(µV)", "auc": "AUC", "bh": "BH", "a": "A", "b": "B"}
HEADINGS |= {"c": "C", "nri": "NRI", "icc": "ICC", "h2": "h²", "se": "SE", "id": "ID", "chi": "χ²", "square": ""}


def render_report(info: "RunInfo", sections: Sequence[Section]) -> str:
    script = files("deltabmi.runs").joinpath("explorer.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deltabmi.runs", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.jinja").render(
        info=info,
        sections=sections,
        table_view=_table_view,
        image=_image,
        open_rows=OPEN_ROWS,
        training_rank=TRAINING_RANK,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
    )
    return page.replace("&gt;=", "≥")  # labels stay ASCII in the CSV files, for spreadsheets


def _image(section: Section, name: str) -> dict[str, Any]:
    png = (section.folder / f"{name}.png").read_bytes()
    pixels = int.from_bytes(png[16:20])  # the width, in the PNG header
    return {"data": base64.b64encode(png).decode(), "width": round(pixels * SCREEN_DPI / DPI)}


def _table_view(table: dict[str, Any]) -> dict[str, Any]:
    """Headings and cells as text, each estimate joined with its interval, and empty columns dropped."""
    records = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    bounds = {f"{name}_{end}" for name in table["columns"] for end in ("low", "high")} | {"data"}
    shown = [
        name for name in table["columns"] if name not in bounds and any(r[name] not in (None, "") for r in records)
    ]
    decimals = [_decimals(records, name) for name in shown]
    numeric = [is_count(name) or any(isinstance(r[name], int | float) for r in records) for name in shown]
    headings = [_heading(name) + (" (95% CI)" if f"{name}_low" in table["columns"] else "") for name in shown]
    return {
        "headings": list(zip(headings, numeric, strict=True)),
        "rows": [list(zip(map(_cell, repeat(record), shown, decimals), numeric, strict=True)) for record in records],
    }


def _heading(name: str) -> str:
    if not name.isidentifier() or not name.islower():
        return name
    first, *rest = name.split("_")
    return " ".join([HEADINGS.get(first, first.capitalize()), *(HEADINGS.get(word, word) for word in rest)])


def _decimals(records: list[dict[str, Any]], name: str) -> int:
    """The same down a column, and enough to tell the ends of its narrowest interval apart."""
    ends = [(record.get(f"{name}_low"), record.get(f"{name}_high")) for record in records]
    widths = [high - low for low, high in ends if low is not None and high is not None and high > low]
    narrowest = min(widths, default=1)
    return 2 if narrowest >= 0.1 else 3 if narrowest >= 0.005 else 4


def _cell(record: dict[str, Any], name: str, decimals: int) -> str:
    value, low, high = (record.get(name + end) for end in ("", "_low", "_high"))
    if name.rpartition("_")[2] == "p" and value is not None:
        return "<1e-300" if value <= 1e-300 else f"{value:.1e}" if value < 0.001 else f"{value:.3f}"
    if low is None or high is None:
        return _number(value, decimals)
    return f"{_number(value, decimals)} ({_number(low, decimals)} to {_number(high, decimals)})"


def _number(value: Any, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:z,.{decimals}f}".replace("-", "−")
    return f"{value:,}" if isinstance(value, int) else value or ""
