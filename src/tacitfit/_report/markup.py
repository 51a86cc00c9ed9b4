"""The parts of a self-contained page. Every text from a user's file passes through `escape`."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tacitfit import __version__
from tacitfit._estimators.summary import format_cell
from tacitfit._storage.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OPEN_ROWS, MOST_ROWS = 20, 200
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: 0 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .5rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid #dde2e8; text-align: left;
         vertical-align: top; max-width: 30rem }
th { vertical-align: bottom }
.numbers :is(th, td):not(:first-child) { text-align: right }
.numbers td:not(:first-child) { white-space: nowrap }
.findings td:not(:first-child, :last-child) { white-space: nowrap }
details { margin-top: .75rem }
figure { margin: 1.5rem 0; break-inside: avoid }
img { width: 100% }
figcaption, footer, .quiet { color: #566273; font-size: .92rem }
footer { margin-top: 3rem }
"""
_PICTURE_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, so names in any script show
    "svg.hashsalt": "tacitfit",
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def write_page(
    path: Path, title: str, parts: Iterable[str], *, sources: Sequence[Path], notes: Sequence[str]
) -> None:
    """The title, the `parts`, which are HTML, and the notes."""
    for file in sources:  # a page that is passed on should not show the writer's folders
        notes = [note.replace(str(file), file.name) for note in notes]
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        tag("h1", title),
        *parts,
        *([tag("h2", "Notes"), "<ul>", *(tag("li", note) for note in notes), "</ul>"] if notes else []),
        tag("footer", f"Made by tacitfit {__version__}."),
    ]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def tag(name: str, value: object, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{escape(format_cell(value))}</{name}>"


def table(rows: Iterable[Iterable[object]], header: Iterable[object] = (), style: str = "") -> str:
    """The style "numbers" sets all but the first column to the right."""
    lines = ["".join(tag("th", name) for name in header)]
    lines += ["".join(tag("td", cell) for cell in row) for row in rows]
    return f'<table class="{style}">' + "".join(f"<tr>{line}</tr>" for line in lines if line) + "</table>"


def long_table(rows: Sequence[dict[str, Any]], style: str = "", total: int = 0) -> str:
    """Show the first rows, with more behind a click. `total` counts them, if only some are given."""
    first, rest = (
        table((row.values() for row in part), rows[0], style)
        for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:MOST_ROWS])
    )
    if (total := total or len(rows)) > MOST_ROWS:
        rest += tag("p", f"These are the first {MOST_ROWS} of {total:,}; --json lists all.", "quiet")
    return first + (f"<details><summary>More rows</summary>{rest}</details>" if rows[_OPEN_ROWS:] else "")


def figure(caption: str, draw: Callable[["Axes"], object]) -> str:
    return panel_figure(caption, lambda picture: draw(picture.add_subplot()))


def panel_figure(caption: str, draw: Callable[["Figure"], object]) -> str:
    import matplotlib  # it is slow to load
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_PICTURE_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        picture, svg = Figure(figsize=(7.5, 4), layout="constrained"), io.BytesIO()
        draw(picture)
        picture.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<figure><img alt="{escape(caption)}" src="{source}">{tag("figcaption", caption)}</figure>'
