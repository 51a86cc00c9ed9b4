"""The report's HTML. Every text from a user's file passes through `escape`."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from tacitfit import __version__
from tacitfit._estimators.summary import format_cell
from tacitfit._notes import listing
from tacitfit._report.score import MEASURE_NAMES, Score
from tacitfit._storage.atomic import replacing
from tacitfit._tables.origin import origin_of

_OPEN_ROWS, _MOST_ROWS = 20, 200
_SCALES = {"poisson": "the log of the count", "multinomial": "a class's log score", "cox": "the log risk"}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: 0 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .5rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #dde2e8; text-align: left }
.numbers :is(th, td):not(:first-child) { text-align: right; white-space: nowrap }
details { margin-top: .75rem }
figure { margin: 1.5rem 0; break-inside: avoid }
img { width: 100% }
figcaption, footer, .quiet { color: #566273; font-size: .92rem }
footer { margin-top: 3rem }
"""


def write_report(
    path: Path, model: Any, score: Score, *, sources: Sequence[Path], notes: Sequence[str], X: Any = None
) -> None:
    from tacitfit._report.pictures import pictures  # matplotlib is slow to load

    source = sources[0].name
    for file in sources:  # a page that is passed on should not show the writer's folders
        notes = [note.replace(str(file), file.name) for note in notes]
    summary, targets = model.summary(), getattr(origin_of(model), "targets", None)
    title = f"Predicting {listing(targets)} from {source}" if targets else f"Completing {source}"
    score_figure, *path_figures = (_figure(*picture) for picture in pictures(model, score, X))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style>",
        _tag("h1", title),
        _tag("p", summary._title, "quiet"),
        _tag("h2", "How well it predicts"),
        _table(((MEASURE_NAMES[name], value) for name, value in score.measures.items()), style="numbers"),
        _tag("p", f"From {score.method}.", "quiet"),
        score_figure,
        _tag("h2", "The model"),
        _table(summary._facts.items()),
        *(_tag("p", note) for note in summary._notes),
        *_columns(model, summary._rows),
        _tag("h2", "How the fit went"),
        *path_figures,
        *([_tag("h2", "Notes"), "<ul>", *(_tag("li", note) for note in notes), "</ul>"] if notes else []),
        _tag("footer", f"Made by tacitfit {__version__}."),
    ]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(parts), encoding="utf-8", errors="replace")


def _columns(model: Any, rows: Sequence[dict[str, Any]]) -> list[str]:
    if not rows or "column" not in rows[0]:
        return []
    meaning = (
        f"A weight is the change in {weight_scale(model)} for one unit of its column. "
        "Folds is the share of the tuning folds that also chose the column."
    )
    if len(rows) > _MOST_ROWS:
        meaning += f" These are the first {_MOST_ROWS} of {len(rows):,}; 'tacitfit inspect --json' lists all."
    first, rest = (
        _table((row.values() for row in part), header=rows[0], style="numbers")
        for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:_MOST_ROWS])
    )
    more = [f"<details><summary>More columns</summary>{rest}</details>"] if len(rows) > _OPEN_ROWS else []
    return [_tag("h2", "Columns in the model"), first, *more, _tag("p", meaning, "quiet")]


def weight_scale(model: Any) -> str:
    """What the weights add up to."""
    if len(getattr(model, "classes_", ())) == 2:
        return f"the log odds of '{model.classes_[1]}'"
    return _SCALES.get(origin_of(model).family, "the prediction")


def _tag(name: str, value: object, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{escape(format_cell(value))}</{name}>"


def _table(rows: Iterable[Iterable[object]], header: Iterable[str] = (), style: str = "") -> str:
    lines = ["".join(_tag("th", name) for name in header)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    return f'<table class="{style}">' + "".join(f"<tr>{line}</tr>" for line in lines if line) + "</table>"


def _figure(caption: str, svg: bytes) -> str:
    image = f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
    return f"<figure>{image}{_tag('figcaption', caption)}</figure>"
