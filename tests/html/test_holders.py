"""The tab of holders."""

import pytest
from support.browsers import at_both_widths
from support.pages import rows

pytestmark = pytest.mark.slow


@at_both_widths
def test_a_holder_leads_to_its_sites_and_a_selection_chooses_processes(
    studio, build, publish, visit
):
    path = publish(studio.record(build("holders/roots.c", "-O0")).path)
    page = visit(path, "tab=holders")
    assert [(row["Holder"], row["Kind"]) for row in rows(page, "Holders")[:3]] == [
        ("the frame of work", "stack"),
        ("scratch", "tls"),
        ("registry", "global"),
    ]
    page.get_by_role("cell", name="ring", exact=True).click()
    for words in ("Held by ring", "2,400 B in 100 blocks", "make_ring", "calloc(1, size)"):
        assert words in page.locator("aside").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [row["Held"] for row in rows(visit(path, "tab=holders&p=2"), "Holders")] == ["7,000 B"]
