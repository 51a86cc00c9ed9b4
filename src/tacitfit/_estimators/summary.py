"""What `summary()` returns: text that also shows well in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any, Self

SHOWN_ROWS = 30


def format_cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


class Summary(str):
    """A fitted model in words. The command line and the report read the parts it was made from."""

    _title: str
    _facts: dict[str, Any]
    _rows: Sequence[dict[str, Any]]
    _notes: Sequence[str]

    def __new__(
        cls,
        title: str,
        facts: dict[str, Any],
        rows: Sequence[dict[str, Any]] = (),
        notes: Sequence[str] = (),
    ) -> Self:
        width = max(map(len, facts), default=0)
        lines = [title, *(f"  {name:<{width}}  {format_cell(value)}" for name, value in facts.items())]
        if rows:
            lines += ["", *_aligned(_grid(rows)), *_left_out(rows)]
        if notes:
            lines += ["", *notes]
        summary = super().__new__(cls, "\n".join(lines))
        summary._title, summary._facts, summary._rows, summary._notes = title, facts, rows, notes
        return summary

    def __getnewargs__(self) -> Any:
        return self._title, self._facts, self._rows, self._notes

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        facts = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(format_cell(value))}</td></tr>"
            for name, value in self._facts.items()
        )
        parts = [f"<h4>{escape(self._title)}</h4>", f"<table>{facts}</table>"]
        if self._rows:
            header, *body = _grid(self._rows)
            rows = [_html_row(header, "th"), *(_html_row(row, "td") for row in body)]
            parts.append(f"<table>{''.join(rows)}</table>")
        parts += [f"<p>{escape(note.strip())}</p>" for note in (*_left_out(self._rows), *self._notes)]
        return "".join(parts)


def _grid(rows: Sequence[dict[str, Any]]) -> list[list[str]]:
    return [list(rows[0]), *([format_cell(value) for value in row.values()] for row in rows[:SHOWN_ROWS])]


def _left_out(rows: Sequence[dict[str, Any]]) -> list[str]:
    return [f"  ... and {len(rows) - SHOWN_ROWS} more"] if len(rows) > SHOWN_ROWS else []


def _aligned(grid: list[list[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*grid, strict=True))
    return ["  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in grid]


def _html_row(cells: list[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
