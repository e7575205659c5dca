"""The differential flame graph."""

import json

import pytest
from support.browsers import at_both_widths, in_one_browser
from support.pages import figure, focused, leads, press, state, tab_to

from forktail.analysis import views
from forktail.analysis.diff import Comparison, FunctionChange, StackChanges
from forktail.bulk import column
from forktail.html import diff, diff_page
from forktail.html.limits import Limits
from forktail.recording.stacks.tree import Keyed

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)>\x1b[2J\udcff"
ROWS = [
    (("main", "parse", "lex"), 1000, 4000),
    (("main", "parse"), 500, 500),
    (("main", "render"), 2000, 1000),
    (("main", MARKUP), 0, 300),
    (("main", "legacy"), 700, 0),
]


def written(tmp_path, rows, label="old", notes=()):
    path = tmp_path / "diff.html"
    names = Keyed()
    nodes = column(names.add_keys(functions) for functions, _, _ in rows)
    changes = StackChanges(nodes, *(column(row[n] for row in rows) for n in (1, 2)), names)
    view = diff.Compared("calls", "Calls", "count", lambda: changes)
    path.write_text(diff_page(label, "new", [view], "calls", notes))
    return path


def cells(page, function):
    return page.get_by_role("row").filter(has_text=function).locator("td").all_inner_texts()


def test_shows_each_change_and_keeps_names_as_text(tmp_path, visit):
    page = visit(written(tmp_path, ROWS, MARKUP, [f"a gap in {MARKUP}"]))
    assert page.locator(".figure").all_inner_texts() == ["+1,600", "+3,300", "\u22121,700"]
    figures = page.locator(".lead b").all_inner_texts()
    assert figures == ["4,200", "5,800", "+3,000", "+300", "\u22121,000", "\u2212700"]
    shown = "</script><img src=x onerror=alert(1)>\\x1b[2J\\udcff"
    assert page.locator("h1").inner_text() == f"{shown} \u2192 new"
    assert page.locator(".note").inner_text() == f"a gap in {shown}"

    page.locator(".flame canvas").hover(position={"x": 20, "y": 47})
    tip = page.get_by_role("tooltip")
    assert tip.locator("strong").inner_text() == "parse"
    assert tip.locator("dd").all_inner_texts() == ["1,500", "4,500", "+3,000 (+200.0%)", "0"]

    page.keyboard.press("2")
    assert cells(page, "lex")[:3] == ["+3,000", "1,000", "4,000"]
    assert cells(page, "legacy")[:3] == ["\u2212700", "700", "-"]
    assert cells(page, "onerror")[-1] == shown


@in_one_browser
def test_pruning_keeps_the_totals_and_is_stated(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(diff, "USUAL", Limits(nodes=5))
    page = visit(written(tmp_path, ROWS), "tab=functions")
    assert "2 lightest of 5 stacks" in page.locator(".note").inner_text()
    assert cells(page, "[pruned]")[1:3] == ["700", "300"]
    assert cells(page, "main")[4:6] == ["4,200", "5,800"]


def test_nothing_to_compare(tmp_path, visit):
    assert "nothing to compare" in visit(written(tmp_path, [])).locator(".blank").inner_text()


@in_one_browser
def test_two_builds_through_the_command_blame_the_caller_of_a_wrapper(lab, visit):
    (lab.folder / "app.c").write_text(
        "#include <stdlib.h>\nvoid *kept;\nvoid *xmalloc(int size) { return malloc(size); }\n"
        "void load(void) { kept = xmalloc(SIZE); }\nint main(void) { load(); }\n"
    )
    paths = []
    for size in 1000, 4000:
        assert lab.run("cc", "-g", f"-DSIZE={size}", "app.c", "-o", "app").returncode == 0
        paths.append(lab.record("./app").path)
    assert lab.forktail("diff", *paths, "--view", "peak", "-o", "diff.html").returncode == 0
    grew = visit(lab.folder / "diff.html").get_by_role("region", name="Grew")
    assert grew.locator(".lead").all_text_contents() == ["load+300.0%+3,000 B"]


@at_both_widths
def test_two_default_recordings_have_every_view_and_open_on_the_largest_change(lab, visit):
    (lab.folder / "app.c").write_text(
        "#include <stdlib.h>\nvoid *kept;\nvoid load(void) { kept = malloc(9000); }\n"
        "void drop(void) { *(volatile char *)malloc(500) = 0; }\n"
        "int main(int count, char **_) { load(); if (count > 1) drop(); }\n"
    )
    assert lab.run("cc", "-g", "app.c", "-o", "app").returncode == 0
    for name, *arguments in ["old"], ["new", "leak"]:
        assert lab.forktail("record", "-q", "-o", name, "--", "./app", *arguments).returncode == 0
    done = lab.forktail("diff", "old", "new", "--html", "diff.html", "--json")
    assert "which opens on the leaks view" in done.stderr
    page, compared = visit(lab.folder / "diff.html"), json.loads(done.stdout)["views"]
    buttons = page.get_by_role("group", name="View").get_by_role("button")
    assert [each["view"] for each in compared] == ["cpu", "allocated", "peak", "leaks"]
    assert [each.get_attribute("value") for each in buttons.all()] == [
        each["view"] for each in compared
    ]
    assert (figure(page, "Change"), leads(page, "Grew")) == ("+500 B", ["dropnew+500 B"])

    tab_to(page, views.named("peak").title)
    press(page, "Enter")
    assert state(page) == {"view": "peak"}
    assert leads(page, "Change") == ["Beforeold9,000 B", "Afternew9,500 B"]
    tab_to(page, "drop")
    press(page, "Enter")
    assert focused(page) == "Flame graph"
    assert page.locator(".status").inner_text() == "Matched: 0 B before, 500 B after"
    press(page, "Escape", "2")
    assert cells(page, "load")[:3] == ["0", "9,000 B", "9,000 B"]


@pytest.mark.parametrize(
    ("cpu", "peak", "moved", "expected"),
    [
        ((2, 6), (100, 110), 0, "peak"),  # a short run's time is mostly noise
        ((1000, 2000), (100, 110), 0, "cpu"),
        ((1000, 1200), (100, 40), 0, "peak"),
        ((1000, 1010), (100, 100), 30, "peak"),
        ((0, 0), (0, 0), 0, "cpu"),
    ],
)
def test_the_largest_change(cpu, peak, moved, expected):
    functions = [FunctionChange("f", 0, moved, 0, moved)]
    comparisons = [
        Comparison("cpu", "ns", cpu[0] * 10**6, cpu[1] * 10**6, False, [], [], [], False),
        Comparison("peak", "bytes", *peak, False, functions, [], [], False),
    ]
    assert diff.most_changed(comparisons) == expected
