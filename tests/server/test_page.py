"""The page, in headless Chromium. What it shows is compared with the model's own answers."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect

import foretaste as ft
from tests.server.conftest import BIG, MARKUP, SIZES, serving

expect.set_options(timeout=30_000)

TOKEN = "correct-horse-battery"
PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def visit(browser):
    """Opens a server's page in a new profile. It must throw no error and ask no other host."""
    pages, faults = [], []

    def open_page(server, place="", **options):
        pages.append(page := browser.new_page(reduced_motion="reduce", **options))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.goto(f"{server.url}/{place}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def names(table):
    return table["label" if "label" in table else "item"].cast(pl.String).to_list()


def expect_list(page, table):
    expect(page.locator("#recommendations .title")).to_have_text(names(table))


def find_markup(page):
    page.get_by_label("Search the catalogue").fill(MARKUP)
    expect(page.locator("#found .title")).to_have_text([MARKUP])
    return page.locator("#found li")


def look_up(page, user):
    page.get_by_label("Look at a user").check()
    page.get_by_label("User id").fill(user)
    page.keyboard.press("Enter")


def test_rating_by_keyboard_updates_the_list_and_its_reasons(visit, server, model):
    page = visit(server)
    expect_list(page, model.for_user({}).recommend())
    find_markup(page)
    for key in "Tab", "Tab", *["ArrowRight"] * 7:  # the last two presses must not wrap around
        page.keyboard.press(key)
    expect(page.locator("#mine").get_by_label("5 of 5")).to_be_checked()
    expect_list(page, expected := model.for_user({BIG: 5}).recommend())
    best = expected.row(0, named=True)
    expect(page.locator(".figures").first).to_have_text(
        "predicted {prediction:.1f}likely {low:.1f} to {high:.1f}".format(**best)
    )
    expect(page.locator("#recommendations")).to_contain_text(f"Because you liked {MARKUP}")
    assert page.locator("b").count() == 0
    page.keyboard.press("Home")
    expect_list(page, model.for_user({BIG: 1}).recommend())
    expect(page.locator("#recommendations")).not_to_contain_text("Because")
    page.get_by_label(f"Remove {MARKUP}").click()
    expect_list(page, model.for_user({}).recommend())


def test_ratings_and_mode_survive_reload_and_back(visit, server, model):
    page = visit(server)
    find_markup(page).get_by_label("4 of 5").check()
    page.reload()
    expect(page.locator("#mine").get_by_label("4 of 5")).to_be_checked()
    expect_list(page, own := model.for_user({BIG: 4}).recommend())
    look_up(page, "2")
    expect_list(page, model.recommend(2))
    for leave in page.reload, lambda: (page.goto(f"{server.url}/health"), page.go_back()):
        leave()
        expect_list(page, model.recommend(2))
        expect(page.get_by_label("Look at a user")).to_be_checked()
    page.get_by_label("Your own taste").check()
    expect_list(page, own)
    page.go_back()
    expect_list(page, model.recommend(2))
    expect_list(visit(server), model.for_user({}).recommend())  # another browser has none of it


def test_ratings_go_latest_last_and_those_of_another_model_are_set_aside(visit, server, model):
    page, labels = visit(server), model.fitted.labels[1]
    saved = [
        {"item": str(item), "label": labels.for_ids([item])[0], "rating": 5, "scale": [1, 5]}
        for item in (9, 3, 4, 5)
    ]
    saved[2]["label"], saved[3]["scale"] = "Another film", [1, 10]
    page.evaluate("text => localStorage.setItem('foretaste.rated', text)", json.dumps(saved))
    with page.expect_request(lambda sent: '"9":5' in (sent.post_data or "")) as asked:
        page.reload()
    assert list(asked.value.post_data_json["ratings"]) == ["9", "3"]
    expect(page.locator("#mine-note")).to_contain_text("another model: 2")
    page.on("dialog", lambda question: question.accept())
    page.get_by_text("Clear all").click()
    assert page.evaluate("localStorage.getItem('foretaste.rated')") == "[]"


def test_a_title_opens_its_item(visit, server, model, serious_findings):
    page = visit(server, color_scheme="dark")
    find_markup(page).get_by_label("5 of 5").check()
    person = model.for_user({BIG: 5})
    expect_list(page, person.recommend())
    assert not serious_findings(page)
    best = person.recommend().row(0, named=True)
    page.locator("#recommendations .title").first.click()
    dialog, item = page.get_by_role("dialog"), best["item"]
    expect(dialog.locator(".prediction")).to_have_text(f"{best['prediction']:.1f}")
    chances = person.distribution(item)["probability"]
    shares = [f"{chance:.0%}" if chance >= 0.005 else "<1%" for chance in chances]
    expect(dialog.locator(".chance")).to_have_text(shares)
    film = ft.datasets.simulate_items(**SIZES).filter(item=item).row(0, named=True)
    expect(dialog.locator("dd")).to_contain_text(
        [film["genres"].replace("|", ", "), str(film["year"])]
    )
    expect(dialog.locator(".title")).to_have_text(similar := names(model.similar_items(item, 6)))
    assert not serious_findings(page)
    dialog.locator(".title").first.click()
    expect(dialog.locator("h2")).to_have_text(similar[0])
    page.go_back()
    expect(dialog.locator("h2")).to_have_text(best["label"])
    dialog.get_by_text("Not interested").click()
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    expect_list(page, person.recommend(deny=[item]))
    page.get_by_text("1 dismissed item").click()
    page.get_by_label(f"Restore {best['label']}").click()
    expect_list(page, person.recommend())


def test_filters_novelty_and_more(visit, server, model):
    page = visit(server, "#user=2")
    expect_list(page, model.recommend(2))
    page.locator("#more-recommendations").click()
    expect_list(page, model.recommend(2, 20))
    page.get_by_label("genres").select_option("Drama")
    page.get_by_label("year from").fill("1980")
    page.get_by_label("Novelty").press("End")
    expected = model.recommend(2, where={"genres": "Drama", "year": (1980, None)}, novelty=1)
    expect_list(page, expected)
    page.reload()
    expect_list(page, expected)
    page.get_by_text("Reset").click()
    expect_list(page, model.recommend(2))


def test_search_counts_its_matches_and_shows_them_all(visit, server):
    page = visit(server)
    page.get_by_label("Search the catalogue").fill("the")
    found = [row["label"] for row in server.ask("search", text="the", n=1000)["items"]]
    expect(page.locator("#found-count")).to_have_text(f"8 of {len(found)} matches")
    for shown in 16, 32, 64, 128:
        page.locator("#more-found").click()
        expect(page.locator("#found .title")).to_have_text(found[:shown])
    expect(page.locator("#more-found")).to_be_hidden()


def test_a_failed_request_marks_the_list_until_a_retry_succeeds(visit, server, model):
    page = visit(server)
    expect_list(page, model.for_user({}).recommend())
    page.route("**/v1/recommend", lambda route: route.abort())
    page.locator("#found li").first.get_by_label("5 of 5").check()
    problem = page.locator("#list-problem")
    expect(problem).to_contain_text("This list is out of date")
    find_markup(page)
    expect(problem).to_contain_text("This list is out of date")
    page.unroute("**/v1/recommend")
    most_rated = server.ask("search")["items"][0]["item"]
    expect_list(page, model.for_user({most_rated: 5}).recommend())
    expect(problem).to_be_empty()


def test_looking_up_users(visit, server, model):
    page = visit(server)
    look_up(page, str(BIG - 1))
    expect(problem := page.locator("#user-problem")).to_contain_text(f"no user '{BIG - 1}'")
    with page.expect_response("**/v1/ratings"):
        page.get_by_label("Order").select_option("rating")
    expect(page.locator("#legend")).to_contain_text("does not know this user")
    expect(page.locator("#recommendations li")).to_have_count(0)
    expect(problem).to_be_visible()
    look_up(page, f"{BIG} ")
    expect_list(page, model.recommend(BIG, by="rating"))
    expect(problem).to_be_empty()
    count, shown = server.ask("ratings", user=BIG)["count"], 15
    assert count > shown
    while shown < count:
        expect(page.locator("#theirs li")).to_have_count(shown)
        page.locator("#more-theirs").click()
        shown *= 2
    expect(page.locator("#theirs li")).to_have_count(count)


def test_a_phone_has_large_targets_and_tells_when_the_list_changes(
    visit, server, model, serious_findings
):
    page = visit(server, **PHONE)
    expect_list(page, model.for_user({}).recommend())
    find_markup(page).get_by_label("5 of 5").tap()
    expect(news := page.locator("#pane-news")).to_have_text(re.compile(r"\d+ new"))
    expect(news).to_be_in_viewport()
    for pane in "#show-taste", "#show-list":
        page.locator(pane).tap()
        targets = page.locator(":is(button, .title, .rating input, summary):visible")
        boxes = targets.evaluate_all("all => all.map(each => each.getBoundingClientRect())")
        assert min(min(box["width"], box["height"]) for box in boxes) >= 44
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.locator("#recommendations li").first).to_be_in_viewport()
    assert not serious_findings(page)


def test_a_token_and_a_continuous_scale(visit, start):
    table = ft.datasets.example().to_frame().with_columns(pl.col("rating") * 3.3 - 10)
    model = ft.ItemKNN().fit(ft.read_ratings(table, scale=(-10, 10)))
    page = visit(server := start(model, FORETASTE_TOKEN=TOKEN), has_touch=True)
    field = page.get_by_label("This server needs its token")
    for wrong in f"“{TOKEN}”", "wrong":
        field.fill(wrong)
        field.press("Enter")
        expect(page.locator("#token-problem")).to_contain_text("That is not the token")
    field.fill(TOKEN)
    field.press("Enter")
    line = page.locator("#found [data-item=c]")
    expect(line.locator(".value")).to_have_text("not rated")
    line.get_by_role("slider").tap()  # in the middle, where the handle already is
    expect(page.locator("#mine .value")).to_have_text("0.0")
    line.get_by_role("slider").press("Home")
    page.reload()
    expect(page.locator("#mine .value")).to_have_text("-10.0")
    expect_list(page, model.for_user({"c": -10}).recommend())
    assert TOKEN not in page.url + page.evaluate("JSON.stringify(localStorage) + document.cookie")
    page.get_by_text("Forget the token").click()
    expect(field).to_be_visible()
    examples = server.client.get("/openapi.json").json()["components"]["schemas"]["Rated"]
    assert examples["examples"][0]["user"] not in model.users_


def test_a_ranker(visit, start):
    ranker = ft.PureSVD().fit(ft.datasets.example().to_frame().drop("rating"))
    page = visit(start(ranker))
    page.locator("#found").get_by_label("I had this: c").click()
    expect_list(page, ranker.for_user(["c"]).recommend())
    expect(page.locator("#recommendations")).to_contain_text("Because you had c")
    page.locator("#mine .title").click()
    expect(page.locator("dialog .title")).to_have_text(names(ranker.similar_items("c", 6)))
    page.get_by_label("Close").click()
    look_up(page, "H")
    expect_list(page, ranker.recommend("H"))
    expect(page.locator("#their-count")).to_have_text("Their 4 items")
    expect(page.locator(".prediction")).to_have_count(0)


def test_the_demo_serves_its_own_model(visit, tmp_path):
    with serving(tmp_path / "log", "demo", "--serve") as server:
        page = visit(server)
        expect(page.locator("#summary")).to_contain_text("bayes: 100,000 ratings")
        expect(page.locator("#recommendations .prediction")).to_have_count(10)
