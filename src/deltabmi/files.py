"""Writes that leave a file or folder whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltabmi.errors import DeltaBMIError

if TYPE_CHECKING:
    import pandas as pd

SPARE_BYTES = 100 * 2**20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write as a file or folder; it takes the place of `path` on success."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    remove(partial)
    try:
        yield partial
        if partial.is_dir() and path.is_dir():
            # A rename cannot replace a folder, and deleting in place could be cut short halfway.
            old = path.rename(partial.with_name(f"{partial.name}-old"))
            partial.rename(path)
            remove(old)
        else:
            partial.replace(path)
    finally:
        remove(partial)


@contextmanager
def locked(path: Path, tidy: Sequence[str] = (".", "*")) -> Iterator[None]:
    """One writer at a time. What a killed writer left half-made in the folders `tidy` is removed."""
    from filelock import FileLock, Timeout

    path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path / ".lock").acquire(timeout=0)
    except Timeout:
        raise DeltaBMIError(f"Another command is writing to {path}. Wait for it, or give another out=DIR.") from None
    with held:
        for abandoned in [found for folder in tidy for found in path.glob(f"{folder}/.partial-*")]:
            remove(abandoned)
        yield


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DeltaBMIError(f"{folder} exists and is not an empty folder. Give a new one with out=DIR.")


def require_own_csv(path: Path, columns: Sequence[str]) -> None:
    """A command may replace its own earlier output, and no other file."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline(10_000).strip()
            if not header or (header + b",").startswith(",".join([*columns, ""]).encode()):
                return
    raise DeltaBMIError(f"{path} exists and is not an earlier output of this command. Give a new file with out=FILE.")


def require_space(folder: Path, needed: int, remedy: str) -> None:
    needed, free = needed + SPARE_BYTES, shutil.disk_usage(folder).free
    if needed > free:
        raise DeltaBMIError(
            f"This needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB free. {remedy}"
        )


def write_text(path: Path, text: str) -> None:
    with whole(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise DeltaBMIError(f"{path} is damaged ({error}). Restore it from a copy.") from None


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table so that a spreadsheet shows its text as text and runs no formula."""
    safe = table.rename(columns=_as_text)
    for column in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[column] = safe[column].map(_as_text)
    with whole(path) as partial:
        safe.to_csv(partial, index=False, encoding="utf-8")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def stamps(name: str | Path | None) -> list[tuple[str, int, int]]:
    """Name, size and time of a file, of those in a folder, or of those that begin with a name or pattern."""
    if not name:
        return []
    path = Path(name).expanduser()
    files = (
        path.iterdir()
        if path.is_dir()
        else [path]
        if path.exists()
        else path.parent.glob(f"{path.name}*".replace("**", "*"))
    )
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(files)]


def digest(content: Any) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]
