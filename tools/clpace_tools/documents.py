"""Reads and writes the files that a user names."""

import json
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clpace_tools.errors import BadInput, one_line

# No time, count or rate lies outside these, and sums and ratios within them stay finite.
_LARGEST = 1e18
_SMALLEST = 1e-12


def _number(text: str) -> float:
    if not abs(number := float(text)) <= _LARGEST:
        raise OverflowError(text[:20])
    return round(number) if number.is_integer() or abs(number) < _SMALLEST else number


def read_document(path: Path, file_format: str, version: int) -> dict[str, Any]:
    """Reads a JSON file of clpace's, in whichever Unicode encoding an editor left it."""
    try:
        document = json.loads(
            path.read_bytes(), parse_float=_number, parse_constant=_number, parse_int=_number
        )
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except OverflowError as error:
        raise BadInput(f"{path} is damaged: the number {error} is out of range") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is cut short, or is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != file_format:
        raise BadInput(f"{path} is not a {file_format} file")
    found = document.get("version")
    if isinstance(found, int) and found > version:
        raise BadInput(f"{path} is from a newer clpace: it has version {found}, not {version}")
    if found != version:
        raise BadInput(f"{path} has no valid version")
    return document


def require_writable(paths: Iterable[Path | None]) -> None:
    """Catches the usual slips before a long measurement, not after it."""
    for path in filter(None, paths):
        if path.is_dir():
            raise BadInput(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise BadInput(f"cannot write {path}: there is no folder {path.parent}")


def write_text(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def make_cache_subfolder(folder: Path) -> None:
    """Raises OSError."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)


def replace_document(path: Path, document: Mapping[str, object]) -> None:
    """Writes a private file in a subfolder of the cache. Readers see the old one or the new."""
    try:
        make_cache_subfolder(path.parent)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(document, indent=1))
            draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {one_line(error)}") from error


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Makes the folder if it is missing, and leaves the other files in it alone."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from error
    for name, text in files.items():
        write_text(folder / name, text)
