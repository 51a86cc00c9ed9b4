"""The table in a GEO series matrix or SOFT file."""

import re
from pathlib import Path

from tacitfit._notes import listing, note

_BEGIN = re.compile(rb'(?im)^"?!\w+_table_begin\b.*\n?')
_END = re.compile(rb'(?im)^"?!\w+_table_end\b')
_SAMPLES = re.compile(rb'(?i)"?ID_REF"?(\t"?IDENTIFIER"?)?(\t"?GSM\d+"?)+(?=\t)')


def geo_table(path: Path, text: bytes) -> tuple[bytes, int] | None:
    """The table's text and its first line, or None if the file is not from GEO."""
    begins = list(_BEGIN.finditer(text)) if text.startswith((b"!", b"^", b"#", b'"!')) else []
    if not begins:
        return None
    if len(begins) > 1:
        raise ValueError(
            f"{path} holds {len(begins)} tables. From GEO, take the series matrix or the DataSet."
        )
    start = begins[0].end()
    table = text[start : end.start() if (end := _END.search(text, start)) else None]
    header, _, rows = table.partition(b"\n")
    if not rows.strip():
        raise ValueError(
            f"The table in {path} is empty. A sequencing study has its values in a supplementary file."
        )
    samples = _SAMPLES.match(header)
    if samples and (others := header[samples.end() :].decode().strip()) and "GSM" not in others:
        # As in a DataSet's _full.soft. Some of them hold numbers, and any may hold a stray quotation mark.
        annotations, width = others.split("\t"), samples[0].count(b"\t") + 1
        note(f"Left out the annotations in {path}: {listing(annotations)}.")
        table = b"\n".join(b"\t".join(line.split(b"\t", width)[:width]) for line in table.split(b"\n"))
    return table, 1 + text.count(b"\n", 0, start)
