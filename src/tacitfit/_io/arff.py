"""Weka's ARFF: declared columns, and then rows.

SciPy's reader refuses string attributes, liac-arff refuses dates, and neither takes a row's weight.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tacitfit._io.columns import TEXT
from tacitfit._io.files import ReadOptions
from tacitfit._io.table import Table, column_names
from tacitfit._notes import counted
from tacitfit._numbers import NumberStyle

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)[ \t]*({_QUOTED}|[^\s%]*)"
)
# A quotation, a comment, a weight, a separator or a bare value. A quote inside a word is a letter.
_TOKEN = re.compile(rf"{_QUOTED}|%.*|\{{[^}}]*\}}|,|[^\s,%{{]+|\S")
_NEEDS_TOKENS = re.compile(r"""['"%{\t]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_JAVA_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"},
}


def arff_table(path: Path, text: bytes, options: ReadOptions) -> Table:
    head, *body = re.split(r"(?im)^[ \t]*@data\b", text.decode(), maxsplit=1)
    attributes = _ATTRIBUTE.findall(head)
    if any(kind.lower() == "relational" for _, kind, _ in attributes):
        raise ValueError(f"{path} has a relational attribute, which is not read. Save it as a flat table.")
    rows = list(_rows(path, "".join(body), 1 + head.count("\n"), len(attributes))) if attributes else []
    if not rows:
        raise ValueError(f"{path} cannot be read as ARFF: it needs @attribute lines, then @data and rows.")
    lines, weights, values = zip(*rows, strict=True)
    names = column_names((_unquoted(name) for name, _, _ in attributes), path)
    columns = {
        name: _as_declared(pc.utf8_trim_whitespace(pa.array(cells, TEXT)), kind.lower(), _unquoted(form))
        for name, (_, kind, form), cells in zip(names, attributes, zip(*values, strict=True), strict=True)
    }
    return Table(
        path,
        columns,
        NumberStyle(".", options.missing, has_null=True),
        np.array(lines),
        "line",
        categorical={name: () for name, (_, kind, _) in zip(names, attributes, strict=True) if kind == "{"},
        weights=None if set(weights) == {1} else np.array(weights),
    )


def _rows(path: Path, body: str, first_line: int, width: int) -> Iterator[tuple[int, float, list[str]]]:
    """Each row's line, weight and values, with "" for a missing one."""
    for number, line in enumerate(body.split("\n"), first_line):
        weight, cells = 1.0, line.split(",")
        if len(cells) != width or _NEEDS_TOKENS.search(line) or not line.strip():
            if not (tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]):
                continue
            place = f"{path}, line {number}"
            if tokens[0][0] == "{":
                raise ValueError(
                    f"{path} is sparse ARFF, which is not read. Save it as libsvm or plain ARFF."
                )
            if tokens[-1][0] == "{":
                weight = _weight(tokens.pop(), place)
            cells = _cells(tokens, width, place)
        yield number, weight, ["" if cell.strip() == "?" else _unquoted(cell) for cell in cells]


def _cells(tokens: list[str], width: int, place: str) -> list[str]:
    """Commas, tabs and spaces all separate values. Some writers leave a value with spaces unquoted."""
    if any(token[0] in "'\"" and not re.fullmatch(_QUOTED, token) for token in tokens):
        raise ValueError(f"{place}: a quotation mark is unpaired.")
    between_commas: list[list[str]] = [[]]
    for token in tokens:
        if token == ",":
            between_commas.append([])
        else:
            between_commas[-1].append(token)
    if len(cells := [token for token in tokens if token != ","]) == width:
        return cells
    if not between_commas[-1] and len(between_commas) > width:  # the comma before a weight
        between_commas.pop()
    if len(between_commas) != width:
        raise ValueError(f"{place}: {counted(len(cells), 'cell')}, but the file declares {width}.")
    return [*map(" ".join, between_commas)]


def _weight(token: str, place: str) -> float:
    with suppress(ValueError):
        if 0 <= (weight := float(token.strip("{}"))) < np.inf:
            return weight
    raise ValueError(f"{place}: the weight {token} is not a number of 0 or more.")


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _as_declared(cells: pa.Array, kind: str, form: str) -> pa.Array:
    """A column that breaks its declaration stays text, so that a use of it names the cell at fault."""
    with_nulls = cells.take(pa.array(np.arange(len(cells)), mask=np.array(pc.equal(cells, ""))))
    for number_type in (pa.int64(), pa.float64()) if kind in ("numeric", "real", "integer") else ():
        with suppress(pa.ArrowInvalid):
            return with_nulls.cast(number_type)
    if kind == "date" and form:
        form = re.sub(
            r"'(.*?)'|([A-Za-z])\2*", lambda run: run[1] or _JAVA_DATE_FIELDS.get(run[0], run[0]), form
        )
        with suppress(ValueError):
            return pa.array(pd.to_datetime(with_nulls.to_pandas(), format=form))
    return cells
