"""Weka's ARFF: declared columns, and then comma-separated rows.

SciPy's reader is not used: it refuses string attributes, and takes the quoting from the first row alone.
"""

import re
from dataclasses import replace
from pathlib import Path

from tacitfit._io.columns import HoleWords
from tacitfit._io.files import ReadOptions
from tacitfit._io.table import Table, column_names
from tacitfit._io.text.delimited import split_text
from tacitfit._io.text.layout import check_lengths

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\{?)""")


def arff_table(path: Path, text: bytes, options: ReadOptions) -> Table:
    head, *body = re.split(r"(?im)^[ \t]*@data\b", re.sub(r"(?m)^[ \t]*%.*", "", text.decode()), maxsplit=1)
    attributes, rows = _ATTRIBUTE.findall(head), "".join(body)
    if not (attributes and rows.strip()):
        raise ValueError(f"{path} cannot be read as ARFF: it needs @attribute lines, then @data and rows.")
    if rows.lstrip().startswith("{"):
        raise ValueError(f"{path} is sparse ARFF, which is not read. Save it as libsvm or as plain ARFF.")
    quote = first[1] if (first := re.search(r"""[,\n]\s*(['"])""", rows)) else "'"
    rows = rows.replace(f"\\{quote}", 2 * quote)
    grid = split_text(path, rows.encode(), replace(options, separator=","), 1 + head.count("\n"), quote)
    names = column_names(("".join(spellings) for *spellings, _ in attributes), path)
    check_lengths(grid, names, has_header=True)
    columns = {name: grid.column(position) for position, name in enumerate(names)}
    nominal = {name: () for name, attribute in zip(names, attributes, strict=True) if attribute[-1]}
    holes = HoleWords(list(columns.values()), grid.style)
    return Table(path, columns, grid.style, grid.lines, "line", categorical=nominal, hole_words=holes)
