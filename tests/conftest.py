import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import foretaste as ft

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("real ratings not found in ../shared/data")
    return DATA


@pytest.fixture
def threads():
    """`set_threads`, undone after the test."""
    yield ft.set_threads
    ft.set_threads(None)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It closes with each module, since Playwright occupies the event loop."""
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (chromium := next(filter(None, found), None)):
        pytest.skip("no Chromium on PATH to test in")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="session")
def serious_findings():
    """Lists what axe-core rates as serious or critical on a page: the rule, and the element."""
    from axe_playwright_python.sync_playwright import Axe

    def find(page):
        return [
            (violation["id"], node["html"])
            for violation in Axe().run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]

    return find
