"""What the report says. How it looks is in test_report_in_browser."""

import re
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foretaste as ft
from foretaste.evaluation.report import drawing, plots
from tests.evaluation.conftest import evaluation_of


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error")
def test_a_handful_of_ratings_is_too_little_to_plot(tmp_path):
    source = tmp_path / "<b onclick=x>$verdict &amp;.csv"
    ft.datasets.example().to_frame().write_csv(source)
    name = "<script>$a$ #000001;"
    ft.evaluate({name: "mean"}, source, test_size=0.01, report=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "Tested on 1 rating:" in page.text and page.text.count("Too little to plot") == 4
    assert source.name in page.text and page.text.count(name) == 4
    assert not {"b", "script", "link", "a", "img"} & {tag for tag, _ in page.tags}


def test_errors_are_plotted_by_the_number_of_training_ratings(ratings):
    train, test = ratings.split(test_size=0.3)
    counts = train.to_frame().group_by("item").len()
    cases = test.to_frame().join(counts, "item", "left").fill_null(0)
    axes = plots.error_by_count(evaluation_of("mean", train, test), "item")
    assert len(axes.get_yticklabels()) > 2
    for label, plotted in zip(axes.get_yticklabels(), axes.lines[0].get_xdata(), strict=True):
        span, size = label.get_text().split()
        ends = [*map(int, span.split("–"))]
        actual = cases.filter(pl.col("len").is_between(ends[0], ends[-1]))["rating"]
        assert size == f"({len(actual):,})"
        assert plotted**2 == pytest.approx(
            ((actual - train.to_frame()["rating"].mean()) ** 2).mean()
        )


@given(seed=st.integers(0, 10_000), n=st.integers(1, 300), spread=st.floats(0, 3))
def test_small_bins_are_merged_and_no_rating_is_dropped(seed, n, spread):
    counts = np.random.default_rng(seed).lognormal(0, spread, n).astype(int)
    bins, names = plots.count_bins(counts)
    assert np.bincount(bins).min() >= min(n, plots.FEWEST_IN_BIN) and bins.max() == len(names) - 1
    for count, name in zip(counts, np.array(names)[bins], strict=True):
        ends = [*map(int, name.replace(",", "").split("–"))]
        assert ends[0] <= count <= ends[-1]


def test_equal_models_differ_without_colour_and_the_leader_is_on_top(ratings):
    models = {"a": "mean", "b": "mean", "best": "bias", "c": "mean", "d": "mean"}
    lines = plots.error_by_count(evaluation_of(models, ratings), "user").lines
    assert len({line.get_marker() for line in lines}) == len(lines) == 5
    assert len({tuple(line.get_xydata()[0]) for line in lines}) == 5
    assert max(lines, key=lambda line: line.get_zorder()).get_label() == "best"


@given(name=st.text("ab:,= ", min_size=1, max_size=60))
def test_a_wrapped_name_is_whole_and_narrow(name):
    lines = drawing.wrapped(name, 20).split("\n")
    assert max(map(len, lines)) <= 20 and re.sub(r"\s", "", name) == "".join(lines).replace(" ", "")


def test_without_matplotlib_the_message_comes_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ft.ForetasteError, match=r"pip install '\.\[report\]'"):
        ft.evaluate("bias", "absent.csv", report="report.html")
