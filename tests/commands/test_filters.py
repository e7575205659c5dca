"""--focus and --hide: what they match, what they make of a stack, and their mistakes."""

import pytest
from support.commands import answer, printed

import forktail
from forktail.bulk import column
from forktail.model.frames import TRUNCATED, Frame
from forktail.recording.stacks.narrowing import Filters, Narrowing, require_matches
from forktail.recording.stacks.table import StackTable

SORT = "std::vector<int, std::allocator<int> >::sort(int (*)(int), bool) const"


def frame(name):
    function, _, module = name.partition("@")
    return Frame(function or None, None, None, module or "/bin/app", 0x20, entry=0x10)


def narrowed(names, focus=None, hide=()):
    """Of one stack, outermost first. None if it is left out."""
    table = StackTable()
    frames = {each: 0 if each == "..." else table.add_frame(frame(each)) for each in names}
    stack = table.tree.add([frames[each] for each in names])
    found = table.frames(Narrowing(table, Filters.of(focus, hide))(column([stack])).stacks)
    return (
        ["..." if it is TRUNCATED else it.function for it in reversed(found[0])] if found else None
    )


@pytest.mark.parametrize(
    ("stack", "focus", "hide", "result"),
    [
        ("main a b a c", "a", (), "a b a c"),
        ("main b", "a", (), None),
        ("... a b", "a", (), "a b"),
        ("main ab", "a", (), None),
        ("main ab c", "a*", (), "ab c"),
        ("main a b a c", None, "a", "main b c"),
        ("main a b", None, ("a", "b"), "main"),
        ("... a", None, "*", "..."),
        ("main a", None, "*", "[hidden]"),
        ("main a b a", "a", "a", "a b"),
        ("main qsort@/lib/libc.so.6 compare", None, "libc.so*", "main compare"),
        ("main qsort@/lib/libc.so.6", None, "/lib/*", "main"),
        ("main read schedule@[kernel]", None, "[kernel]", "main read"),
        ("main qsort@/lib/libc.so.6", "libc.so.6", (), None),
    ],
)
def test_what_becomes_of_a_stack(stack, focus, hide, result):
    assert narrowed(stack.split(), focus, hide) == (result and result.split())


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (SORT, SORT),
        (SORT, "std::vector<int, std::allocator<int> >::sort"),
        (SORT, "std::vector::sort"),
        ("Grid::operator[](int)", "Grid::operator[]"),
        ("Job::operator()(int) const", "Job::operator()"),
        ("Log::operator<< <int>(int) &&", "Log::operator<<"),
        ("(anonymous namespace)::helper(char)", "helper"),
        ("<shop::Cart as core::ops::Drop>::drop", "<shop::Cart as core::ops::Drop>::drop"),
        ("main.(*Server).Serve", "main.(*Server).Serve"),
        ("", "app+0x10"),
    ],
)
def test_a_function_is_known_by_each_name_that_a_report_gives_it(function, name):
    require_matches(Filters(name, (name,)), [frame(function)])
    assert narrowed(["main", function, "leaf"], focus=name) == [function or None, "leaf"]


@pytest.fixture(scope="module")
def recording(workshop, build):
    program = build("selection/wanderer.c")
    return forktail.record([program, "1"], output=workshop / "filters", heap=True, cpu=True)


def test_a_name_that_matches_nothing_is_an_error_everywhere(recording, tmp_path):
    page = tmp_path / "page"
    for call in (
        recording.hotspots,
        recording.heap,
        recording.mappings,
        recording.growth,
        recording.changes,
        lambda **given: forktail.export(recording, page, "folded", **given),
    ):
        with pytest.raises(forktail.InputError, match=r"--focus 'nort' matches no .*'north'"):
            call(focus="nort")
        with pytest.raises(
            forktail.InputError, match=r"--hide 'zz\*' matches no function or module"
        ):
            call(hide=["north", "zz*"])
    for command in (["hotspots"], ["heap"], ["export", "--format=folded"], ["html", "-o", page]):
        with pytest.raises(forktail.InputError, match="--focus '' matches no function"):
            printed(*command, recording.path, "--focus=")
    assert not page.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("hotspots --focus north --focus south", "give it once"),
        ("export -o a.sarif --fail-on-leak --focus north", "leave out --focus"),
        ("export -o a.parquet --hide north", "leave out --hide"),
        ("export -o a.folded --view peak --thread left", "leave out --thread"),
    ],
)
def test_filters_that_cannot_apply_are_refused(lab, recording, arguments, words):
    done = lab.forktail(*arguments.split(), recording.path)
    assert done.returncode == 2 and words in done.stderr and not list(lab.folder.iterdir())


def test_each_output_says_what_it_was_narrowed_by(recording, tmp_path):
    flags = recording.path, "--focus=south", "--hide=wander"
    for command in ("hotspots", "heap"):
        text, document = printed(command, *flags), answer(command, *flags)
        assert "Only stacks through south" in text and "to their callers: wander" in text
        assert (document["focus"], document["hide"]) == ("south", ["wander"])
    exported = forktail.export(
        recording,
        tmp_path / "a.folded",
        view="peak",
        focus="strdup",
        process="p1",
        end_ns=recording.start_ns + 1,
    )
    assert any("none of its stacks goes through strdup" in note for note in exported.notes)


def test_sites_merge_before_the_largest_are_chosen(recording):
    everything = recording.heap(by="allocations", hide=["north*", "*st", "south", "wander"])
    (first,) = recording.heap(by="allocations", top=1, hide=["north*", "*st", "south", "wander"])

    assert (
        first == everything[0]
        and first.allocations > recording.heap(by="allocations")[0].allocations
    )
    assert len({(each.process, each.stack, each.allocator) for each in everything}) == len(
        everything
    )


def test_a_leak_is_suppressed_and_known_by_its_whole_stack(recording, tmp_path):
    (rules := tmp_path / "rules").write_text("leak:wander\n")
    given = {"view": "leaks", "hide": "wander", "focus": "work"}

    assert forktail.export(recording, tmp_path / "a.folded", **given).totals["leaks"] > 0
    exported = forktail.export(recording, tmp_path / "a.folded", suppressions=rules, **given)
    assert exported.totals["leaks"] == 0
