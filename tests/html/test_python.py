"""Python's frames on the page."""

import sys

import pytest
from pythons.tools import SCRIPTS, Python, line_of
from support.browsers import in_one_browser
from support.pages import rows

pytestmark = pytest.mark.slow


@in_one_browser
def test_a_leak_has_both_lines_and_odd_names_stay_text(studio, publish, visit):
    env = Python(sys.executable).extension("shop_native", studio.folder)
    path = publish(studio.record(sys.executable, "-S", SCRIPTS / "shop.py", env=env).path)

    page = visit(path, "tab=leaks&q=lose_malloc")
    assert rows(page, "Leaks")[0]["Allocated by"].startswith("lose_malloc")
    assert f"shop.py:{line_of('shop.py', 'a block')}" in page.locator("aside").inner_text()

    names = [row["Function"] for row in rows(visit(path, "tab=functions&view=peak"), "Functions")]
    assert names[0].startswith("Basket.alloc")
    assert any("</script>" in name for name in names)
