"""Callers of leaks, focus, hide, modules and search, on a program whose sizes are known."""

import pytest
from support.browsers import at_both_widths, in_one_browser
from support.pages import box, figure, focused, leads, press, rows, state, tab_to

from forktail.analysis import views
from forktail.wording.numbers import size

pytestmark = pytest.mark.slow

LIT = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    const wanted = getComputedStyle(canvas).getPropertyValue("--match").trim();
    const color = parseInt(wanted.slice(1), 16);
    for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] == 255 && (data[at] << 16 | data[at + 1] << 8 | data[at + 2]) == color)
            return { x: at / 4 % canvas.width + 1, y: Math.floor(at / 4 / canvas.width) + 5 };
}"""


def folds(page, title):
    section = page.locator(f'aside > section[aria-label^="{title}"]')
    return section.locator("> details > summary").evaluate_all(
        "all => all.map(it => [it.firstChild.firstChild.textContent, it.lastChild.textContent])"
    )


def amounts(page, table="Functions", name="Function"):
    """Each row's name, and its own and total bytes."""
    return [
        (row[name], *(row[title].partition("B")[0].strip() for title in ("Own", "Total")))
        for row in rows(page, table)
    ]


def search(page, text):
    press(page, "/", "ControlOrMeta+a")
    page.keyboard.type(text)


@at_both_widths
def test_each_caller_of_a_leaking_line_has_its_bytes_and_is_found(ledger_page, visit):
    page = visit(ledger_page, "tab=leaks")
    assert leads(page, "Leaks")[0].endswith(f"3 callers{size(10_000)}")
    label = rows(page, "Leaks")[0]["Allocated by"]
    assert all(f"{it}_account ({n},000 B)" in label for it, n in (("open", 4), ("close", 3)))
    assert sorted(folds(page, "Called from")) == [
        ["audit", "3,000 B"],
        ["close_account", "3,000 B"],
        ["open_account", "4,000 B"],
    ]
    assert page.locator("aside > .stack > li").count() == 1  # no caller stands for the others

    search(page, "daily")
    (row,) = rows(page, "Leaks")
    assert row["Bytes"] == size(10_000) and "< audit (3,000 B)" in row["Allocated by"]
    inner = page.locator("aside .fold .fold > summary")
    assert [(it.locator("b").inner_text(), it.is_visible()) for it in inner.all()] == [
        ("1,000 B", True),
        ("2,000 B", True),
    ]


def test_indirect_blocks_are_under_their_root(ledger_page, visit):
    page = visit(ledger_page, "tab=leaks&q=make_page")
    (row,) = rows(page, "Leaks")
    assert row["Bytes"] == "5,064 B" and row["Allocated by"].startswith("make_book")
    assert folds(page, "Indirectly lost") == [["make_page", "5,000 B"]]

    search(page, "make_shared")
    assert folds(page, "Held by") == [["make_right", "40 B"], ["make_left", "24 B"]]
    search(page, "make_left")
    assert folds(page, "Held with other leaks") == [["make_shared", "700 B"]]


@in_one_browser
def test_suppressed_leaks_are_no_all_clear(ledger, studio, publish, visit):
    (rules := studio.folder / "most.supp").write_text("leak:make_\n")
    page = visit(publish(ledger.path, "--suppressions", rules))
    assert sorted(leads(page, "Leaks")) == [
        "intern< audit3,000 B",
        "intern< close_account3,000 B",
        "intern< open_account4,000 B",
    ]
    rules.write_text("leak:main\n")
    page = visit(publish(ledger.path, "--suppressions", rules), "tab=leaks")
    assert figure(page, "Leaks") == f"{size(10_000 + 5064 + 764)} suppressed"
    assert "Nothing lost" not in page.locator("main").inner_text()


@at_both_widths
def test_focus_and_hide_by_keyboard_are_kept_in_the_url(ledger_page, visit):
    page = visit(ledger_page, "tab=functions&view=allocated")
    press(page, "o")
    page.keyboard.type("walk\n")
    assert focused(page) == "Functions"
    assert amounts(page) == [("walk", "300", "300")]
    press(page, "1")
    assert [box(page, depth) for depth in range(1, 5)] == ["ledger", "walk", "walk", "walk"]
    assert figure(page, "Leaks") == f"{size(10_000 + 5064 + 764)} lost"

    press(page, "2", "o")
    page.keyboard.type("audit\n")
    assert amounts(page) == [("intern", "3,000", "3,000"), ("audit", "-", "3,000")]
    press(page, "h")
    page.keyboard.type("in[st]e?n*\n")
    assert amounts(page) == [("audit", "3,000", "3,000")]
    assert state(page) == {
        "tab": "functions",
        "view": "allocated",
        "focus": "audit",
        "hide": "in[st]e?n*",
    }
    press(page, "4")
    (site,) = rows(page, "Heap sites")  # the two stacks differ only outside the focus
    assert site["Allocated"] == "3,000 B" and site["Allocated by"].startswith("audit")
    press(page, "3")
    assert "do not apply to this tab" in page.locator(".tabs").inner_text()
    for left in {"hide"}, set():
        press(page, "Escape")
        assert set(state(page)) == {"tab", "view", *left}


def test_hiding_keeps_the_total(ledger, ledger_page, visit):
    total = size(views.view(ledger.recording, "allocated").total)
    page = visit(ledger_page, "tab=functions&view=allocated&sort=Total,down")
    assert amounts(page)[0][:2] == ("main", "-")
    for pattern in "libledger.so", "/*/libledger.*":
        press(page, "h")
        page.keyboard.type(f"{pattern}\n")
        assert amounts(page)[0][:2] == ("main", "13")
        assert page.locator(".status").inner_text() == total
        page.locator(".chip").click()
    press(page, "h")
    page.keyboard.type("*\n")
    assert [name for name, *_ in amounts(page)] == ["ledger"]
    assert page.locator(".status").inner_text() == total
    press(page, "Escape", "o")
    page.keyboard.type("absent\n")
    assert "(no match)" in page.locator(".chip").inner_text()
    assert "passes through the focus" in page.get_by_role("tabpanel").inner_text()


@at_both_widths
def test_functions_of_one_name_stay_apart_and_modules_add_up(ledger_page, visit):
    page = visit(ledger_page, "tab=functions&view=allocated&q=reserve")
    assert amounts(page) == [("reserve", "13", "13"), ("reserve", "11", "11")]
    press(page, "2")
    tab_to(page, "Hide")
    press(page, "Enter")
    assert (amounts(page), focused(page)) == ([("reserve", "11", "11")], "Functions")
    page.locator(".chip").click()
    page.get_by_role("button", name="Focus", exact=True).click()
    assert amounts(page) == [("reserve", "13", "13")]

    page = visit(ledger_page, "tab=functions&view=allocated")
    page.get_by_role("button", name="By module").click()
    assert state(page)["by"] == "module"
    program, library = amounts(page, "Modules", "Module")
    assert program[0].startswith("ledger/") and program[1:] == ("64.0 Mi", "64.0 Mi")
    assert library[0].startswith("libledger.so/") and library[1:] == ("13", "13")
    press(page, "2", "ArrowDown", "Enter")
    assert [name for name, *_ in amounts(page)] == ["reserve", "library_entry"]


@at_both_widths
def test_a_match_that_is_thin_and_deep_is_lit(ledger_page, visit):
    page = visit(ledger_page, "view=allocated")
    canvas = page.locator(".flame canvas")
    assert canvas.evaluate(LIT) is None
    search(page, "needle")
    for _ in "as it is", "inverted":
        canvas.hover(position=canvas.evaluate(LIT))
        assert page.get_by_role("tooltip").locator("strong").inner_text() == "needle"
        page.get_by_role("button", name="Inverted").click()


@at_both_widths
def test_enter_takes_the_keys_along_and_opens_a_function_with_nothing_of_its_own(
    ledger_page, visit
):
    page = visit(ledger_page, "view=allocated")
    tab_to(page, "intern")
    press(page, "Enter")
    assert focused(page) == "Leaks"
    press(page, "ArrowDown")
    assert page.locator("aside h3").inner_text() == "5,064 B lost"

    press(page, "2")
    search(page, "audit")
    tab_to(page, "Functions")
    press(page, "Enter")
    assert focused(page) == "Flame graph"
    assert page.locator("aside h3").inner_text() == "audit"
    assert page.locator(".status").inner_text().startswith("3,000 B in focus")
    assert [box(page, depth) for depth in (2, 3)] == ["audit", "intern"]
