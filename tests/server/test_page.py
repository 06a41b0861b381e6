"""The page, in headless Chromium."""

import polars as pl
import pytest
from playwright.sync_api import expect

import foretaste as ft
from tests.server.conftest import BIG, MARKUP, serving

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser):
    """Opens a server's page. It must throw no error and ask no other host."""
    page, faults = browser.new_page(), []

    def open_page(server):
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(server.url)
        return page

    yield open_page
    page.close()
    assert not faults


def expect_list(page, table):
    names = table["label" if "label" in table else "item"].cast(pl.String)
    expect(page.locator("#recommendations .title")).to_have_text(names.to_list())


def test_rating_by_keyboard_updates_the_recommendations(visit, server, model):
    page = visit(server)
    expect_list(page, model.for_user({}).recommend(8))
    page.get_by_label("Search the catalogue").fill(MARKUP)
    expect(page.locator("#found .title")).to_have_text([MARKUP])
    for key in "Tab", *["ArrowRight"] * 4:
        page.keyboard.press(key)
    expected = model.for_user({BIG: 5}).recommend(8)
    expect_list(page, expected)
    first, best = page.locator("#recommendations li").first, expected.row(0, named=True)
    expect(first.locator(".prediction")).to_have_text(f"{best['prediction']:.1f}")
    expect(first.locator(".spread")).to_have_text(f"{best['low']:.1f} to {best['high']:.1f}")
    expect(page.locator("#recommendations")).to_contain_text(f"Because of {MARKUP} (5)")
    expect(page.locator("#mine").get_by_label("5 of 5")).to_be_checked()
    assert page.locator("b").count() == 0
    page.get_by_label(f"Remove {MARKUP}").click()
    expect_list(page, model.for_user({}).recommend(8))


def test_looking_at_a_user_on_a_phone(visit, server, model):
    page = visit(server)
    page.set_viewport_size({"width": 340, "height": 700})
    page.get_by_label("Look at a user").check()
    page.get_by_label("User id").fill(str(BIG))
    page.keyboard.press("Enter")
    expect_list(page, model.recommend(BIG, 8))
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.get_by_label("User id").fill(str(BIG - 1))
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"knows no user '{BIG - 1}'")


def test_a_token_and_a_continuous_scale(visit, start):
    table = ft.datasets.example().to_frame().with_columns(pl.col("rating") * 3.3 - 10)
    model = ft.ItemKNN().fit(ft.read_ratings(table, scale=(-10, 10)))
    page = visit(start(model, FORETASTE_TOKEN="correct-horse-battery"))
    page.get_by_label("This server needs its token").fill("correct-horse-battery")
    page.keyboard.press("Enter")
    page.locator("#found").get_by_label("Rating of c").press("Home")
    expect_list(page, model.for_user({"c": -10}).recommend(8))
    expect(page.locator("#mine output")).to_have_text("-10")


def test_the_demo_serves_its_own_model(visit, tmp_path):
    with serving(tmp_path / "log", "demo", "--serve") as server:
        page = visit(server)
        expect(page.locator("#summary")).to_contain_text("bayes: 100,000 ratings")
        expect(page.locator("#recommendations .prediction")).to_have_count(8)
