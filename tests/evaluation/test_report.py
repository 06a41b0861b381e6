import sys
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import polars as pl
import pytest

import foretaste as ft
from foretaste.evaluation import plots
from foretaste.evaluation.comparison import compare
from foretaste.evaluation.holdout import Holdout


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_the_figures_and_needs_nothing_else(ratings, tmp_path):
    source = tmp_path / "<b onclick=x>$verdict &amp;.csv"
    ratings.to_frame().write_csv(source)
    table = ft.evaluate(
        ["bias", "bayes:iterations=20"], source, top=5, report=tmp_path / "report.html"
    )
    page = Page(tmp_path / "report.html")
    assert source.name in page.text
    assert f"{table['rmse'][1]:.4f}" in page.text and f"{table['ndcg'][2]:.4f}" in page.text
    assert not {"b", "script", "link", "a"} & {tag for tag, _ in page.tags}
    images = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(images) == 6
    for image in images:
        drawing = b64decode(image.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(drawing).tag.endswith("svg")


@pytest.mark.filterwarnings("error")
def test_a_page_can_be_made_from_a_handful_of_ratings(tmp_path):
    ft.evaluate("mean", ft.datasets.example(), test_size=0.01, report=tmp_path / "report.html")
    assert "Tested on 1 rating:" in Page(tmp_path / "report.html").text


def test_errors_are_plotted_by_the_number_of_training_ratings(ratings):
    train, test = ratings.split(test_size=0.3)
    counts = train.to_frame().group_by("item").len()
    cases = test.to_frame().join(counts, "item", "left").fill_null(0)
    axes = plots.error_by_count(compare("mean", train, Holdout(test))).axes[1]
    assert len(axes.get_xticklabels()) > 2
    for label, plotted in zip(axes.get_xticklabels(), axes.lines[0].get_ydata(), strict=True):
        span, size = label.get_text().split()
        ends = [*map(int, span.split("–"))]
        actual = cases.filter(pl.col("len").is_between(ends[0], ends[-1]))["rating"]
        assert size == f"({len(actual):,})"
        assert plotted**2 == pytest.approx(
            ((actual - train.to_frame()["rating"].mean()) ** 2).mean()
        )


def test_without_matplotlib_the_message_comes_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ft.ForetasteError, match=r"pip install '\.\[report\]'"):
        ft.evaluate("bias", "absent.csv", report="report.html")
