"""The report as Chromium shows it: on a desk, on a phone, in the dark and on paper."""

import polars as pl
import pytest

import foretaste as ft

PHONE, DESK = 390, 1200
A4_TEXT = 688  # px between the page's margins
MODELS = [
    "mean",
    "bias",
    "bias:regularization=8",
    "factors:factors=8,regularization=12.5,iterations=3,solver=sgd,learning_rate=0.005,seed=12345",
    "item-knn:k=20,similarity=pearson-overlap,centering=baseline,shrinkage=100,min_overlap=2",
    "bayes:factors=8,iterations=10",
    "pure-svd:factors=16",  # a ranker adds a column, which makes the widest table
]

# Each piece of text, with its size on the screen and its box.
TEXTS = """() => {
  const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const text = walker.currentNode.data.trim(), element = walker.currentNode.parentElement;
    if (!text || element.localName == "style") continue;
    const plot = element.closest("svg"), matrix = plot && element.getScreenCTM();
    const zoom = plot ? Math.hypot(matrix.a, matrix.b) : 1;
    found.push({
      text, size: parseFloat(getComputedStyle(element).fontSize) * zoom,
      box: element.getBoundingClientRect().toJSON(), plot: plot?.getBoundingClientRect().toJSON(),
    });
  }
  return found;
}"""


@pytest.fixture(scope="module")
def report(ratings, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    halves = ratings.to_frame().with_columns(pl.col("rating") - 0.5 * (pl.row_index() % 2))
    return path, ft.evaluate(MODELS, halves, top=[10, 5], ranker="pure-svd", report=path)


@pytest.fixture
def show(browser, report):
    """Opens the report. It must ask for nothing else, and break no rule of its own policy."""
    page, faults = browser.new_page(), []
    page.on("request", lambda sent: sent.url == report[0].as_uri() or faults.append(sent.url))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))

    def open_report(width, **media):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(**media)
        page.goto(report[0].as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def test_it_shows_the_tables_figures_and_explains_them(show, report):
    page, table = show(DESK), report[1]
    text = page.inner_text("main")
    assert all(f"{v:.4f}" in text for c in ("rmse", "ndcg@5") for v in table[c].drop_nulls())
    headings = set(page.locator("thead th").all_inner_texts()) - {"model"}
    assert set(page.locator("dt").all_inner_texts()) == headings | {"mean", "bias", "popularity"}
    assert all(
        page.locator(".table").evaluate_all("all => all.map(t => t.scrollWidth <= t.clientWidth)")
    )
    assert "nDCG@10" in page.inner_text(".verdict") and "more iterations" not in text
    is_bold = "rows => rows.map(row => getComputedStyle(row).fontWeight > 400)"
    for shown, gap in zip(page.locator("tbody").all(), ("", "ndcg@10_", "ndcg@5_"), strict=True):
        has_winner = (table[f"{gap}gap_low"] <= 0).sum() == 1
        first, *rest = shown.locator("tr").evaluate_all(is_bold)
        assert first == has_winner and not any(rest)


def test_on_paper_every_column_fits_and_headings_stay_with_their_plots(show):
    page = show(A4_TEXT, media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT
    assert max(text["box"]["right"] for text in page.evaluate(TEXTS)) <= A4_TEXT
    unbroken = """headings => headings.map(({parentElement: block}) =>
      getComputedStyle(block).breakInside == "avoid" && !!block.querySelector("svg")
      && block.offsetHeight < 1000)"""
    assert set(page.locator("h2").evaluate_all(unbroken)) == {True}


def test_on_a_phone_all_text_is_readable_and_the_names_stay_in_view(show):
    page = show(PHONE)
    texts = page.evaluate(TEXTS)
    assert sum(bool(text["plot"]) for text in texts) > 100
    assert min(text["size"] for text in texts) >= 11.5
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    scroller = page.locator(".table").first
    assert scroller.evaluate("table => (table.scrollLeft = 9999, table.scrollLeft)") > 100
    name, last = (scroller.locator(cell).last.bounding_box() for cell in ("tbody th", "td"))
    assert 0 <= name["x"] < name["x"] + name["width"] < last["x"] < PHONE - last["width"]


def test_no_labels_overlap_or_leave_their_plot(show):
    labels = [text for text in show(PHONE).evaluate(TEXTS) if text["plot"]]
    slack = 2.5  # px; a box includes the room above and below its letters

    def overlap(a, b, low, high):
        return min(a[high], b[high]) - max(a[low], b[low])

    for n, label in enumerate(labels):
        box = label["box"]
        assert overlap(box, label["plot"], "left", "right") > box["width"] - 1, label
        assert overlap(box, label["plot"], "top", "bottom") > box["height"] - slack, label
        for other in labels[:n]:
            across = overlap(box, other["box"], "left", "right")
            assert across <= 0 or overlap(box, other["box"], "top", "bottom") < slack, other


@pytest.mark.parametrize(("scheme", "width"), [("light", PHONE), ("dark", DESK)])
def test_it_follows_the_colour_scheme_and_axe_finds_nothing_serious(
    show, serious_findings, scheme, width
):
    page = show(width, color_scheme=scheme)

    def is_light(selector, style):
        colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) > 384

    assert is_light("body", "backgroundColor") == (scheme == "light")
    assert is_light("svg text", "fill") == (scheme == "dark")
    assert serious_findings(page) == []
