"""Printing. Names from model files are data: they reach the terminal as plain text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

_JSON_VERSION = 1

console = Console(markup=False, emoji=False, highlight=False)
# Progress and remarks, which must not mix with JSON on standard output.
remarks = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def json_document(command: str, **fields: Any) -> str:
    document = {"format": f"clpace-{command}", "version": _JSON_VERSION, **fields}
    return json.dumps(document, indent=2, allow_nan=False)


def print_json(command: str, **fields: Any) -> None:
    print(json_document(command, **fields))


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    numeric: Sequence[str] = (),
) -> None:
    """Prints a table in which the columns named in `numeric` are aligned to the right."""
    columns = (
        Column(header, justify="right" if header in numeric else "left", overflow="fold")
        for header in headers
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    if title is not None:
        console.print(printable(title), style="bold", soft_wrap=True)
    console.print(table)
    console.print()


def print_facts(facts: dict[str, object]) -> None:
    width = max(map(len, facts))
    for label, value in facts.items():
        console.print(f"{label:{width}}  {printable(value)}", soft_wrap=True)
    console.print()


def print_list(title: str, items: Sequence[str]) -> None:
    """Prints nothing for no items. Lines are not broken, so that commands in them can be copied."""
    if items:
        console.print(printable(title), style="bold", soft_wrap=True)
        for item in items:
            console.print(f"- {printable(item)}", soft_wrap=True)
        console.print()


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def duration(microseconds: float) -> str:
    return f"{microseconds:,.0f} µs" if microseconds < 10_000 else f"{microseconds / 1e3:,.1f} ms"


def dimensions(shape: Iterable[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"
