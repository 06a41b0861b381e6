import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import foretaste as ft
from foretaste.models.catalog import from_spec
from tests.models.cases import SPECS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("real ratings not found in ../shared/data")
    return DATA


@pytest.fixture(scope="session")
def train():
    """Text ids, and no times."""
    return ft.read_ratings(ft.datasets.simulate(2000, users=70, items=90), time=False)


@pytest.fixture(scope="session")
def fitted(train):
    """The model of a spec, fitted once. Tests must leave it as it is."""
    return cache(lambda spec: from_spec(spec).fit(train, ranker="pure-svd"))


@pytest.fixture(scope="module", params=SPECS)
def spec(request):
    return request.param


@pytest.fixture(scope="module")
def model(fitted, spec):
    return fitted(spec)


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model, **options):
        model.save(tmp_path / "reloaded.ft", **options)
        return ft.load(tmp_path / "reloaded.ft")

    return save_and_load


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


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real PostgreSQL server. Tests share its database, so name tables with care."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := shutil.which("initdb") or (debian and debian[-1])):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        if owner:
            shutil.chown(folder, owner)
        password = secrets.token_hex()
        Path(folder, "password").write_text(password)
        account = "--username=tester", "--pwfile=password", "--auth=scram-sha-256"
        run("initdb", *account, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            yield f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
