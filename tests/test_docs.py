"""The manual's links lead somewhere, and its examples run, in order within each page.

Every `python` block is run, and every line of an `sh` block that starts with `foretaste`.
"""

import os
import re
import shlex
from itertools import takewhile
from pathlib import Path
from unittest.mock import patch

import pytest

from foretaste.cli import main
from foretaste.datasets import simulate, simulate_items

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
N_RATINGS = 5000


@pytest.fixture
def workplace(tmp_path, monkeypatch, threads):
    simulate(N_RATINGS).to_frame().write_csv(tmp_path / "ratings.csv")
    simulate_items(N_RATINGS).write_csv(tmp_path / "films.csv")
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ):
        yield


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("foretaste "):
            words = shlex.split(line, comments=True)[1:]
            assert main([*takewhile(lambda word: word not in ("|", ">"), words)]) == 0, line


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_the_examples_run(page, workplace):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # for true line numbers
            exec(compile(lines_above + code, page, "exec"), names)
        elif language == "sh":
            run_commands(code)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_links_lead_somewhere():
    broken = []
    for page in *PAGES.values(), ROOT / "CHANGELOG.md":
        for link in re.findall(r"\]\((?!https:)(.*?)\)", BLOCK.sub("", page.read_text("utf-8"))):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if target.name == "benchmarks.md":  # generated, with a section for each recorded run
                anchor = ""
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
