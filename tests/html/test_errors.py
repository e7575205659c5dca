"""The card and the tab of errors."""

import pytest
from support.browsers import at_both_widths
from support.pages import figure, leads, payload, rows
from support.stories import line, stories, told

from forktail.html.limits import Limits
from forktail.html.recording import recording_page

pytestmark = pytest.mark.slow


@at_both_widths
def test_the_page_opens_on_the_errors_and_leads_to_the_line(workshop, build, publish, visit):
    page = visit(publish(told(workshop, build).path))
    assert page.locator(".finding").first.get_attribute("aria-label") == "Errors"
    assert figure(page, "Errors") == "5 errors"
    assert [row["Times in all"] for row in rows(page, "Errors")] == ["3", "2", "1", "1", "1"]
    aside = page.locator("aside")
    assert "nowhere[6] = 1;" in aside.inner_text()

    assert leads(page, "Errors")[1] == f"Double freestories.c:{line('freed again')}\u00d72"
    page.get_by_role("region", name="Errors").locator(".lead").nth(1).click()
    for words in ("freed again", "The block was allocated at", "malloc(40)", "died of SIGABRT"):
        assert words in aside.inner_text()

    page.get_by_role("cell", name="stack overflow").click()
    assert "those 2 calls" in aside.inner_text() and aside.locator("li").count() < 10
    page.get_by_role("searchbox", name="Search").fill("crowd")
    aside.get_by_text("3 other threads: <b>\\x1b[2Jidle").click()
    assert "pause(); /* idle */" in aside.inner_text() and len(rows(page, "Errors")) == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_selection_chooses_errors_and_a_function_still_opens_the_graph(
    workshop, build, publish, visit
):
    path = publish(told(workshop, build).path)
    assert figure(visit(path, "p=1"), "Errors") == "None"
    page = visit(path, "p=5,6")
    assert (figure(page, "Errors"), figure(page, "Leaks")) == (
        "1 error",
        "None until the crash",
    )
    page = visit(path, "tab=functions&view=allocated")
    page.get_by_role("table", name="Functions").locator("tbody tr").first.click()
    page.keyboard.press("Enter")
    assert page.get_by_role("tab", selected=True).inner_text() == "Flame graph"


def test_a_recording_of_nothing_but_a_crash_is_not_empty(studio, build, publish, visit):
    path = studio.new_path()
    studio.forktail("record", "-q", "--cpu", "-F1", "-o", path, "--", "sh", "-c", "kill -SEGV $$")
    page = visit(publish(path))
    assert figure(page, "Errors") == "1 error"
    assert "heap errors were not looked for" in page.get_by_role("tabpanel").inner_text()


def test_source_and_rows_are_left_out_as_asked(studio, build, publish, tmp_path):
    run = studio.record(stories(build), "null", "check", "twice")
    assert "nowhere[6]" in str(payload(publish(run.path))["errors"])
    assert "nowhere[6]" not in str(payload(publish(run.path, "--no-source")))
    (path := tmp_path / "a.html").write_text(
        recording_page(run.recording, limits=Limits(errors=2)).html
    )
    errors = payload(path)["errors"]
    assert len(errors["rows"]) == 2 and "1 more error did not fit" in errors["notes"][0]
