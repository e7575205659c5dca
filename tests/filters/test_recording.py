"""--filter with each source of events, and each way to record."""

import json
import sys

import pytest
from tracing.recorder import ALL, events, names, totals, trace, values

import forktail
from forktail.installation import COLLECTOR, native_file

WHO = ["main", "thread", "handler", "child"]
PYTHON = """
import forktail
for status in (200, 500, "500", 503.5):
    with forktail.span("py:request", status=status):
        forktail.event("py:reply", **{"content-type": f"text/{status}", "body": b"ab"})
"""


@pytest.fixture
def tree(build, cflags):
    return build("filters/tree.c", cflags)


def filters(*texts):
    return [f"--filter={text}" for text in texts]


def test_spans_contexts_and_libc_in_threads_handlers_and_children(lab, tree):
    chosen = filters(
        "app:* if i >= 7",
        "app:work if i != 8",
        "app:place if i == 9 && $ctx.vtid == $ctx.vpid",
        'app:name if i == 9 && $ctx.procname == "worker-*"',
        "libc:* if size == 77777",
    )
    run = trace(lab, tree, flags=[*ALL, "--trace=libc:*", "--trace-stacks=app:tick", *chosen])

    assert values(run, "app:tick") == [7, 8, 9] * 4
    assert values(run, "app:work_begin") == [7, 9] * 4
    assert len(events(run, "app:work_end")) == 8
    assert values(run, "app:place", "who") == ["main", "child"]
    assert values(run, "app:name", "who") == ["handler"]
    counts = {"app:tick": 12, "app:work": 8, "app:place": 2, "app:name": 1, "libc:malloc": 1}
    assert totals(run) == {name: (count, 0) for name, count in counts.items()}
    assert run.gap_codes() == []


def test_pythons_events_from_python(lab):
    texts = ("py:request if status >= 500", 'py:reply if content_type == "*0" && body[1] == 98')
    recording = forktail.record(
        [sys.executable, "-c", PYTHON], trace=True, filter=texts, output=lab.new_path()
    )

    assert [it.fields["status"] for it in recording.events("py:request_begin")] == [500, 503.5]
    assert len(list(recording.events("py:request_end"))) == 2
    assert len(list(recording.events("py:reply"))) == 3
    assert recording.event_filters == texts


def test_a_filter_that_fits_nothing_is_a_gap(lab, tree):
    chosen = filters("app:tick if woh == 1", "app:work if who == 1", "app:nmae if i", "i < 1")
    run = trace(lab, tree, flags=[*ALL, *chosen])

    assert set(names(run)) == {"app:place", "app:name"}
    reasons = {gap.code: gap.reason for gap in run.recording.gaps() if gap.what == "events"}
    assert reasons.keys() == {"filter-field", "filter-unfit", "filter-unused"}
    assert "'woh' (the nearest are who" in reasons["filter-field"]
    assert reasons["filter-unfit"].endswith("app:work if who == 1")
    assert "'app:nmae' (the nearest are app:name" in reasons["filter-unused"]


@pytest.mark.slow
def test_without_python_and_the_report_says_so(lab, tree):
    path = lab.new_path()
    done = lab.run(native_file(COLLECTOR), "-o", path, *ALL, "--filter", "i == 3", tree)

    assert done.returncode == 0, done.stderr
    assert [it.fields["who"] for it in forktail.open(path).events("app:tick")] == WHO
    assert "filtered by 'i == 3'" in lab.forktail("report", path).stdout
    assert json.loads(lab.forktail("report", "--json", path).stdout)["event_filters"] == ["i == 3"]
