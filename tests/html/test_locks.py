"""The card and the tab of contended locks."""

import pytest
from format.test_samples import unpack
from support.browsers import in_one_browser
from support.pages import leads, rows

pytestmark = pytest.mark.slow


@in_one_browser
def test_the_card_leads_to_a_lock_and_its_holder(tmp_path, publish, visit):
    page = visit(publish(unpack("version-1-locks", tmp_path) / "locks"))
    assert leads(page, "Locks")[0].startswith("writtenheld by keep < hold_written")
    page.get_by_role("region", name="Locks").locator(".lead").first.click()
    aside = page.locator("aside")
    assert "hold_written" in aside.inner_text() and "Waited for by" in aside.inner_text()

    page.get_by_role("searchbox", name="Search").fill("perused")
    aside.get_by_text("[unknown] readers").wait_for()
    assert [row["Mostly held by"] for row in rows(page, "Locks")] == ["[unknown]"]
