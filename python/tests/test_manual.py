"""Runs the Python examples of the manual's pages on the doors from Python.

A page's blocks run in order, in one namespace and one empty folder. Each `# prints TEXT` comment must be a line of
the output, in order.
"""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
BLOCK = re.compile(r"^```python\b.*\n((?:.*\n)*?)```$", re.MULTILINE)
PAGES = [page for page in sorted(DOCS.glob("*.md")) if re.search(r"^import .*\bweft\b", page.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    text = page.read_text()
    for peer in ("jax", "torch"):
        if re.search(rf"^(import|from) .*\b{peer}\b", text, re.MULTILINE):
            pytest.importorskip(peer)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], str(page), "exec"), namespace)
        expected = re.findall(r"# prints (.*)", block[1])
        printed = capsys.readouterr().out.splitlines()
        assert [line for line in printed if line in expected] == expected, printed


def test_the_page_on_arrays_is_among_them():
    assert DOCS / "python.md" in PAGES
