"""Events' times against the system's clock and the CPU samples, and what report makes of spans."""

import itertools

import pytest
from tracing.recorder import ALL, events, trace

import forktail


@pytest.mark.parametrize("no_tsc", ["", "1"], ids=["tsc", "no-tsc"])
@pytest.mark.parametrize(
    "rounds", [4, pytest.param(150, marks=pytest.mark.slow)], ids=["short", "long"]
)
def test_events_and_samples_share_one_clock(lab, traced, no_tsc, rounds):
    variables = {"FORKTAIL_NO_TSC": no_tsc}
    run = trace(lab, traced("phases.c"), rounds, 30, flags=(*ALL, "--cpu"), env=variables)
    epoch = forktail.open_trace(run.path / "events").env["forktail_epoch_ns"]
    slack = 0 if no_tsc else 50_000  # the counter is turned into time by interpolation
    stamped = [event for event in events(run) if "clock" in event.fields]
    assert len(stamped) == 4 * rounds + 1
    for event, following in itertools.pairwise(stamped):
        time = event.time_ns - epoch
        assert event.fields["clock"] - slack <= time <= following.fields["clock"] + slack

    spans = list(zip(events(run, "app:phase_begin"), events(run, "app:phase_end"), strict=True))
    assert all(end.time_ns - begin.time_ns == end.fields["duration_ns"] for begin, end in spans)
    for begin, end in spans[:4] + spans[-4:]:
        found = run.recording.hotspots(begin_ns=begin.time_ns + slack, end_ns=end.time_ns - slack)
        seen = {frame.function for hotspot in found for frame in hotspot.stack}
        assert seen & {"left", "right"} == {begin.fields["name"]}


def test_report_gives_counts_and_the_spans_percentiles(lab, traced):
    run = trace(lab, traced("phases.c"), 100, 0)
    durations = sorted(event.fields["duration_ns"] for event in events(run, "app:phase_end"))
    rows = {row.pop("name"): row for row in lab.json("report", run.path)["tracepoints"]}
    assert rows["app:phase"] == {
        "kind": "span",
        "count": 200,
        "dropped": 0,
        "median_ns": durations[99],
        "p99_ns": durations[197],
        "max_ns": durations[199],
    }
    assert (rows["app:inside"]["count"], rows["app:inside"]["max_ns"]) == (200, None)
    lines = [" ".join(line.split()) for line in lab.forktail("report", run.path).stdout.split("\n")]
    assert "Tracepoints: 201 events, 200 spans" in lines and "1 app:last" in lines
    assert [line for line in lines if line.startswith("200 app:phase median ") and "p99" in line]


def test_the_summary_of_everything_fits_one_screen(lab, traced):
    script = f"{traced('fields.c')}; {traced('allocations.c')}; {traced('phases.c')} 1 20"
    text = lab.forktail("report", trace(lab, "sh", "-c", script, flags=()).path).stdout
    assert "Tracepoints: " in text and len(text.splitlines()) <= 24
