"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import inspect
import re
from pathlib import Path

import matplotlib
import pytest

import tacitfit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(read(page))], ids=page_name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text, names = read(page), {}
    for example in EXAMPLE.finditer(text):
        lines_above = "\n" * text.count(
            "\n", 0, example.start(1)
        )  # so that a traceback names the page's line
        exec(compile(lines_above + example[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_index_lists_every_page():
    index = read(ROOT / "docs" / "README.md")
    assert [page.name for page in PAGES[2:] if f"({page.name})" not in index] == ["README.md"]


def test_the_api_page_has_every_public_name_and_argument():
    expected = set(tacitfit.__all__)
    for name in tacitfit.__all__:
        value = getattr(tacitfit, name)
        expected.update(getattr(value, "__all__", ()))
        if hasattr(value, "fit"):
            expected.update(inspect.signature(value).parameters)
    assert expected - set(re.findall(r"\w+", read(ROOT / "docs" / "api.md"))) == set()
