import pytest

import forktail
from forktail.analysis.names import stable_name


def test_functions_are_matched_although_every_address_and_line_has_moved(service, later):
    old, new = (it.leaks(kinds=["lost"])[0].stack[0] for it in (service, later))
    assert old.offset != new.offset and old.line != new.line and old.module != new.module
    found = forktail.diff(service, later)
    assert list(found) == ["allocated", "peak", "leaks"]
    rows = {f.function: (f.before, f.after, f.total_after) for f in found["allocated"].functions}
    assert list(rows.items()) == [
        ("fill_cache", (200000, 300000, 300000)),
        ("lose_receipts", (6000, 10000, 10000)),
        ("main", (0, 0, 380000)),
        ("churn", (70000, 70000, 70000)),
    ]
    (stack,) = found["leaks"].stacks
    assert (stack.functions, stack.before, stack.after) == (("lose_receipts", "main"), 6000, 10000)


def test_text_json_and_the_flame_graph(lab, service, later, reported):
    done = lab.forktail("diff", service.path, later.path, "--view", "leaks", "--html", "d.html")
    assert done.returncode == 0 and (lab.folder / "d.html").read_text().lower().startswith(
        "<!doctype"
    )
    heading, _, row = done.stdout.splitlines()
    assert heading == "Leaks: 6,000 B -> 9.8 KiB (+4,000 B, +66.7%)"
    assert row.split() == [
        "+4,000",
        "B",
        "6,000",
        "B",
        "9.8",
        "KiB",
        "+4,000",
        "B",
        "lose_receipts",
    ]
    document = lab.json("diff", service.path, service.path)
    assert {each["view"]: each["before"] for each in document["views"]} == reported
    assert {each["percent"] for each in document["views"]} == {0} and document["passed"] is None


@pytest.mark.parametrize(("limit", "status"), [("50.3", 1), ("50.4%", 0)])
def test_the_gate_fails_only_over_its_limit(lab, service, later, limit, status):
    (lab.folder / "known.supp").write_text("leak:lose_receipts\n")
    flags = ["--view", "leaks", "--suppressions", "known.supp", "--view", "peak"]
    done = lab.forktail("diff", service.path, later.path, *flags, "--fail-over", limit)
    assert done.returncode == status
    assert ("Failed: the peak view grew by 50.3%" in done.stdout) == bool(status)


def test_shrinking_passes_and_growth_from_nothing_fails(service, later, tmp_path):
    assert forktail.diff(later, service, "peak")["peak"].passes(0)
    clean = forktail.record(["true"], heap=True, output=tmp_path / "r")
    leaks = forktail.diff(clean, service, "leaks")["leaks"]
    assert leaks.percent is None and not leaks.passes(1e9)


def test_what_could_not_be_recorded_is_no_improvement(lab, service, build, include):
    build.need("-static")
    static = lab.record(build("exports/service.c", include, "-static"))
    done = lab.forktail("diff", service.path, static.path, "--view", "peak", "--fail-over", "5")
    assert done.returncode == 1
    assert "the peak view could not be checked: it is statically linked" in done.stdout


@pytest.mark.parametrize(
    ("function", "module", "name"),
    [
        ("parse.isra.0.cold", "/a", "parse"),
        ("f(int) [clone .constprop.3]", "/a", "f(int)"),
        ("app::run::h0123456789abcdef", "/a", "app::run"),
        ("main.partition", "/a", "main.partition"),
        (None, "/lib/libz.so.1.2.13", "[unnamed code in libz.so]"),
        (None, "/build-2/app-2", "[unnamed code]"),
    ],
)
def test_what_differs_between_builds_is_no_part_of_a_name(function, module, name):
    assert stable_name(forktail.Frame(function, None, None, module, 0x1234)) == name
