"""Hostile text, nothing to show, damage, and output that cannot be written."""

import resource
import shutil
import sys

import pytest
from attach.tools import INCLUDE
from support.browsers import in_one_browser
from support.lab import wait_until
from support.pages import figure, open_every_tab, rows

pytestmark = pytest.mark.slow

MARKUP = "</script><!--<img src=x onerror=alert(1)>"
PROGRAM = """
import ctypes, sys, forktail
ctypes.CDLL(None).prctl(15, b"<b>\\x1b[2J\\xff</b>")
with forktail.span("app:<i>", text=sys.argv[1]):
    forktail.event("app:<u>", text=sys.argv[1])
"""


def test_the_programs_text_stays_text(studio, publish, visit):
    text = f"{MARKUP}\u202e\x07"
    run = studio.record(sys.executable, "-c", PROGRAM, text, flags=["-q", "--trace", "*"])
    path = publish(run.path)
    assert "onerror=alert(1)>" not in path.read_text()
    page = visit(path)
    texts = open_every_tab(page)
    escaped = f"{MARKUP}\\u202e\\x07"
    assert escaped in page.locator("h1").inner_text()
    assert "<b>\\x1b[2J\\udcff</b>" in texts["Processes"]
    page.get_by_role("tab", name="Events").click()
    shown = [(row["Event"], row["Fields"]) for row in rows(page, "Events")]
    assert shown == [(name, f'text = "{escaped}"') for name in ("app:<i>", "app:<u>")]
    assert page.locator("img").count() == 1


def test_symbols_and_source_stay_text(studio, publish, visit):
    source = studio.folder / "<svg onload=alert(1)>.c"
    source.write_text(
        f'#include <stdlib.h>\nvoid f(void) __asm__("\\"<img src=x>\\"");\n'
        f"void f(void) {{ *(volatile char *)malloc(77) = 0; }} // {MARKUP}\n"
        "int main(void) { f(); f(); return 0; }\n"
    )
    assert studio.run("cc", "-g", source, "-o", "odd").returncode == 0
    run = studio.record("./odd")
    shown = visit(publish(run.path), "tab=leaks").locator("aside").inner_text()
    assert all(text in shown for text in ("<img src=x>", source.name, MARKUP))
    without = visit(publish(run.path, "--no-source"), "tab=leaks").locator("aside").inner_text()
    assert source.name in without and MARKUP not in without


def test_the_policy_forbids_the_network_and_markup(thumbs_page, visit, browser):
    page = visit(thumbs_page)
    # An address in the page itself, which only the policy has a reason to refuse.
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    # Playwright hands over a page's messages only during a call.
    wait_until(lambda: page.title() and any("default-src 'none'" in it for it in visit.trouble))
    refusal = {"chromium": "TrustedHTML", "firefox": "Sink type mismatch violation blocked by CSP"}
    assert refusal[browser.browser_type.name] in page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
    )
    page.close()
    visit.trouble.clear()


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--trace", "app:*"], "No tracepoint fired"),
        (["--cpu", "-F", "1"], "No CPU sample was taken"),
        (["--heap", "--only", "x"], "left every process out"),
    ],
)
@in_one_browser
def test_an_empty_recording_says_so_and_why(studio, visit, flags, reason):
    path = studio.new_path()
    studio.forktail("record", "-q", "-o", path, *flags, "--", "true")
    done = studio.forktail("html", path, "-o", page := path.with_suffix(".html"))
    assert done.returncode == 0 and "is empty" in done.stderr and reason in done.stderr
    banner = visit(page).locator(".banner").inner_text()
    assert "This recording is empty" in banner and reason in banner


@in_one_browser
def test_a_killed_process_is_no_all_clear(studio, publish, visit):
    page = visit(publish(studio.record("sh", "-c", "kill -9 $$").path))
    assert figure(page, "Leaks") == "Not all checked"
    assert "A signal ended it before it could be scanned" in open_every_tab(page)["Gaps"]


@in_one_browser
def test_a_heap_that_was_not_recorded_is_not_drawn_as_empty(studio, build, publish, visit):
    build.need("-static")
    program = build("exports/service.c", INCLUDE, "-static")
    page = visit(publish(studio.record(program, flags=["-q", "--cpu"]).path))
    assert (figure(page, "Leaks"), figure(page, "Peak heap")) == ("Not checked", "-")
    assert "Heap" not in page.locator(".scales").inner_text()


@pytest.mark.parametrize("kept", [0, 0.5])
@in_one_browser
def test_a_recording_that_is_cut(thumbs, studio, visit, kept):
    path = shutil.copytree(thumbs.path, studio.new_path())
    for file in [*(path / "trace").iterdir(), *(path / "events").iterdir()]:
        if file.name != "metadata":
            file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    done = studio.forktail("html", path, "-o", page := path.with_suffix(".html"))
    assert done.returncode == (1 if kept else 0), done.stderr
    page = visit(page)
    assert "The recording has no end" in open_every_tab(page)["Gaps"]
    assert page.locator(".banner").count() == (not kept)


def test_the_file_is_written_whole_or_not_at_all(thumbs, lab):
    (lab.folder / "page.html").write_text("the old page")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = lab.forktail("html", thumbs.path, "-o", "page.html", preexec_fn=limit)
    assert done.returncode == 2 and "cannot write page.html: File too large" in done.stderr
    done = lab.forktail("html", "absent", "-o", "page.html")
    assert done.returncode == 2 and "absent" in done.stderr
    assert {each.name: each.read_text() for each in lab.folder.iterdir()} == {
        "page.html": "the old page"
    }


def test_a_folder_of_recordings_is_refused(thumbs, lab):
    for name in "one", "two":
        shutil.copytree(thumbs.path, lab.folder / "fleet" / name)
    done = lab.forktail("html", "fleet", "-o", "page.html")
    assert done.returncode == 2 and "fleet holds recordings, and a page is of one" in done.stderr
