"""Which tracepoints are recorded: globs, levels, stacks, and libc's."""

import pytest
from tracing.recorder import events, functions, names, totals, trace

import forktail


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--trace=log:?e*", "--trace=log:[w]orry"], ["detail", "news", "worry"]),
        (["--trace=!log:news", "--trace=log:*"], ["detail", "worry", "failure"]),
        (["--trace=!app:*", "--trace=!unix:*", "--trace-level=info"], ["news", "worry", "failure"]),
        (["--trace-level=warning"], ["worry", "failure"]),
    ],
    ids=["globs", "exclusion", "only-exclusions", "level"],
)
def test_only_what_is_chosen_is_evaluated_and_recorded(lab, traced, flags, expected):
    run = trace(lab, traced("fields.c"), flags=flags)
    assert names(run) == [f"log:{name}" for name in expected]
    assert run.stdout == f"{len(expected)}\n"
    assert "unmatched" not in run.gap_codes()


def test_by_default_all_is_recorded_but_libc(any_lab, traced):
    run = trace(any_lab, traced("allocations.c"), flags=())
    assert set(run.recording.recorded) == {"heap", "cpu", "trace"}
    assert set(totals(run)) == {"app:begin", "app:end", "app:leak", "app:copy"}


def test_stacks_go_to_the_events_that_are_named(lab, traced):
    flags = ["--trace=app:*", "--trace-stacks=app:inner", "--trace-stacks=app:runs"]
    run = trace(lab, traced("fields.c"), flags=flags)
    found = {e.name: functions(run, e) for e in events(run) if "forktail_stack" in e.fields}
    assert set(found) == {"app:inner_begin", "app:runs"}
    assert found["app:inner_begin"][:2] == ["spanned", "main"] and found["app:runs"][0] == "main"


def test_a_glob_that_matched_nothing_is_reported_with_the_nearest_names(lab, traced):
    flags = ["--trace=app:intgers", "--trace=log:*", "--trace=!log:wory", "--trace-stacks=zzz"]
    run = trace(lab, traced("fields.c"), flags=flags)
    first, second, _ = (gap.reason for gap in run.recording.gaps() if gap.code == "unmatched")
    assert "'app:intgers' (the nearest are app:integers," in first
    assert "'log:wory' (the nearest are log:worry," in second
    text = lab.forktail("report", run.path).stdout
    assert "app:intgers" in text and "1 more gap: forktail report --json" in text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--trace=a;b"], "cannot match"),
        (["--trace=!"], "cannot match"),
        (["--trace-buffer=1K"], "128K"),
        (["--flight-recorder=10"], "4K"),
        (["--flight-recorder=much"], "not a size"),
        (["--heap", "--flight-recorder=1M"], "need --trace"),
        ([f"--trace={'x' * 5000}"], "so many"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(lab, flags, words):
    done = lab.forktail("record", *flags, "--", "touch", "ran")
    assert done.returncode == 125 and words in done.stderr
    assert not list(lab.folder.iterdir())


def test_from_python(lab, traced):
    recording = forktail.record(
        [traced("fields.c")], trace="log:*", trace_level="error", output=lab.new_path()
    )
    assert recording.recorded == ("trace",)
    assert [event.name for event in recording.events()] == ["log:failure"]


@pytest.mark.parametrize("heap", [[], ["--heap"]], ids=["alone", "with-heap"])
def test_each_call_of_the_malloc_family(lab, traced, heap):
    flags = ["--trace=libc:*", "--trace=app:*", "--trace-stacks=libc:calloc", *heap]
    run = trace(lab, traced("allocations.c", "-fno-builtin"), flags=flags)
    calls = events(run)[names(run).index("app:begin") + 1 : names(run).index("app:end")]
    live, made = set(), []
    for call in calls:
        fields = dict(call.fields)
        if call.name == "libc:free":
            live.remove(fields["ptr"])
            continue
        if old := fields.pop("in_ptr", 0):
            live.remove(old)
        live.add(fields.pop("ptr"))
        if fields.pop("forktail_stack", None):
            assert functions(run, call)[0] == "main"
        made.append((call.name.removeprefix("libc:"), fields))
    assert not live
    assert made == [
        ("malloc", {"size": 11}),
        ("realloc", {"size": 5000}),
        ("calloc", {"nmemb": 3, "size": 12}),
        ("memalign", {"alignment": 64, "size": 13}),
        ("aligned_alloc", {"alignment": 128, "size": 256}),
        ("posix_memalign", {"alignment": 32, "size": 14}),
        ("valloc", {"size": 15}),
        ("pvalloc", {"size": 16}),
        ("realloc", {"size": 34}),
    ]


def test_tracing_changes_no_leak_verdict(lab, traced):
    def account(*flags):
        run = trace(lab, traced("allocations.c", "-fno-builtin"), flags=["--heap", *flags])
        leaks = [(x.kind, x.bytes, x.stack[0].function) for x in run.leaks("lost", "reachable")]
        return sorted(leaks), run.recording.usage()[0].allocations

    plain = account()
    assert plain[0] == [("lost", 1001, "leak"), ("reachable", 1002, "main")]
    assert account("--trace=*", "--trace=libc:*", "--trace-stacks=*") == plain
