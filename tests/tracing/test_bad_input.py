"""Whatever a program gives or does, the trace stays valid, and other readers agree on it."""

import json
import re

import pytest
from ctf.peers import READERS, babeltrace
from tracing.recorder import events, pairs, trace

import forktail


def test_awkward_values_and_names(lab, traced):
    run = trace(lab, traced("bad_input.c"))
    found = dict(pairs(run))
    assert found["bad:null"] == {"text": "(null)", "_bytes_length": 0, "bytes": []}
    assert found["bad:negative"] == {"text": "", "_bytes_length": 0, "bytes": []}
    assert found["bad:encoding"] == {"text": 'a\\xff\\xc3 \\xed\\xa0\\x80"\\'}

    assert found["bad:fits"] == {"text": "x" * 4096}
    assert found["bad:long"] == {
        "text": "x" * 4096,
        "_items_length": 1024,
        "items": [0] * 1024,
        "after": 7,
        "forktail_cut_bytes": 10000 + 8000 - 2 * 4096,
    }
    cut = found["bad:huge"].pop("forktail_cut_bytes")
    assert cut and sum(map(len, found["bad:huge"].values())) + cut == 10 * 4096
    assert found["bad:split"] == {"text": "x" * 4094, "forktail_cut_bytes": 3}
    gaps = [gap for gap in run.recording.gaps() if gap.what == "events"]
    assert [(gap.code, gap.count) for gap in gaps] == [("fields-cut", 3)]

    keywords = ["struct", "event", "align", "string", "u32", "_hidden", "Bool_"]
    assert found["bad:keywords"] == dict(zip(keywords, range(1, 8), strict=True))
    assert found["bad:names"] == {"x": 1, "x_2": 2, "_": 3, "a_b": 4}
    twice = [event.fields for event in events(run, "bad:twice")]
    assert twice == [{"value": 1}, {"value": "two", "more": 3}]

    (span,) = (row for row in run.recording.tracepoints() if row.kind == "span")
    assert span.median_ns == span.max_ns == found["bad:work_end"]["duration_ns"]
    assert lab.forktail("check", run.path / "events").returncode == 0


TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[\d+\] =|[^\s,(){}\[\]:]+')


def tokens_of_babeltrace(text):
    """Names and values in order, with the punctuation and the indices of arrays left out."""
    for token in TOKEN.findall(text):
        if token[0] == '"':
            yield re.sub(r"\\(.)", r"\1", token[1:-1])
        elif re.fullmatch(r"0x[0-9A-F]+|-?\d+", token):
            yield int(token, 0)
        elif re.fullmatch(r"-?\d[\d.e+-]+", token):
            yield float(token)
        elif token[-1] != "=" and token not in ("container", "<unknown>"):
            yield token


def tokens_of(fields):
    for name, value in fields.items():
        yield name
        if isinstance(value, dict):
            yield from [*dict.fromkeys(value["labels"]), value["value"]]
        else:
            yield from value if isinstance(value, list) else [value]


def test_both_babeltraces_show_the_same_events_and_values(lab, traced):
    commands = [traced("fields.c"), traced("bad_input.c"), f"{traced('forks.c')} each"]
    run = trace(lab, "sh", "-c", "; ".join(map(str, commands)), flags=["--trace-stacks=log:*"])
    folder = run.path / "events"
    epoch = forktail.open_trace(folder).env["forktail_epoch_ns"]
    ours = [
        json.loads(line) for line in lab.forktail("events", "--json", folder).stdout.splitlines()
    ]
    assert len(ours) > 40
    for reader in READERS:
        lines = babeltrace(reader, "--clock-cycles", "--no-delta", folder).stdout.splitlines()
        for line, event in zip(lines, ours, strict=True):
            cycles, name, rest = re.fullmatch(r"\[(\d+)\] (?:\S+ )??(\S+): (\{.*)", line).groups()
            assert (int(cycles) + epoch, name) == (event["time_ns"], event["name"])
            context = {key: event["context"][key] for key in ("pid", "tid", "procname")}
            for value in event["fields"].values():
                if reader == "babeltrace" and isinstance(value, str):  # it escapes nothing
                    rest = rest.replace(f'"{value}"', json.dumps(value, ensure_ascii=False))
            theirs = list(tokens_of_babeltrace(rest))
            assert theirs[theirs.index("pid") :] == [
                *tokens_of(context),
                *tokens_of(event["fields"]),
            ]


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 200), marks=pytest.mark.slow)])
def test_a_program_that_scribbles_over_its_segment_harms_only_itself(lab, drive, seeds):
    live = drive(lab)
    live.tell(*(f"scribble {seed}" for seed in seeds), "spawn")
    run = live.finish()
    assert (run.status, run.recording.ended_by) == (0, "ended")
    assert "garbled" in run.gap_codes()
    bystander = run.recording.tree()[-1].pid
    its = [event.fields for event in events(run) if event.context["pid"] == bystander]
    assert its == [{"i": 0}, {"i": 1}, {"i": 2}, *[{"text": "tock"}] * 3]
    assert lab.forktail("report", run.path).returncode == 0
    assert not lab.json("check", run.path / "events")["damage"]
    for reader in READERS:
        babeltrace(reader, "-o", "dummy", run.path / "events")
