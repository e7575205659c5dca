import itertools
import os
from contextlib import closing

import pytest
from support.browsers import DESKTOP, launch
from support.lab import Lab


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request):
    api = pytest.importorskip("playwright.sync_api", reason="missing tool: playwright")
    with api.sync_playwright() as driver, closing(launch(driver, request.param)) as launched:
        yield launched


@pytest.fixture
def screen():
    """A test that is marked `at_both_widths` overrides this."""
    return DESKTOP


@pytest.fixture
def visit(browser, screen):
    """Opens a page. The test fails if that prints anything, raises, or asks for any other file."""
    context = browser.new_context(viewport=screen, offline=True)
    context.set_default_timeout(20_000)
    trouble = []

    def visit(path, state=""):
        page, address = context.new_page(), path.as_uri()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda each: each.url.startswith(address) or trouble.append(each.url))
        page.goto(f"{address}#{state}")
        page.locator("body[data-ready]").wait_for(state="attached")
        return page

    visit.trouble = trouble
    yield visit
    context.close()
    assert not trouble


@pytest.fixture(scope="session")
def studio(workshop):
    folder = workshop / "html"
    folder.mkdir()
    return Lab(folder, [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture(scope="session")
def publish(studio):
    """Writes the page of a recording or a trace through the command."""
    numbers = itertools.count()

    def publish(source, *flags, status=0):
        path = studio.folder / f"{next(numbers)}.html"
        done = studio.forktail("html", source, "-o", path, *flags)
        assert done.returncode == status, done.stderr
        return path

    return publish


@pytest.fixture(scope="session")
def thumbs(studio, build):
    program = build("html/thumbs.c", "-O1", studio.forktail("cflags").stdout.strip(), "-lm")
    run = studio.record(program, flags=["-q", "--cpu", "--off-cpu", "--trace", "*"])
    assert run.status == 0, run.stderr
    return run


@pytest.fixture(scope="session")
def thumbs_page(thumbs, publish):
    return publish(thumbs.path)


@pytest.fixture(scope="session")
def ledger(studio, build):
    library = build("html/ledger.c", "-DLIBRARY", "-shared", "-fPIC", name="libledger.so")
    run = studio.record(build("html/ledger.c", str(library)))
    assert run.status == 0, run.stderr
    return run


@pytest.fixture(scope="session")
def ledger_page(ledger, publish):
    return publish(ledger.path)
