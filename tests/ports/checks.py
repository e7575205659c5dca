"""What a recording of each program in tests/programs/ports must hold, on every target."""

from collections import defaultdict
from pathlib import Path

import forktail

INCLUDE = Path(__file__).parents[2] / "native/include"
FLAGS = ("-O2", "-fomit-frame-pointer", f"-I{INCLUDE}")
"""To build them with. 32-bit ARM needs -funwind-tables too."""

_IN_CHILD = ["in_child", "start_children", "main"]
LOST = {
    1001: ["lose", "main"],
    1002: ["through_libc", "main"],
    1003: ["other_functions", "main"],
    1004: ["other_functions", "main"],
    1005: ["other_functions", "main"],
    1006: ["lose", "compare", "in_callback", "main"],
    1007: ["lose", "in_thread"],
    1008: ["lose", "on_signal", "main"],
    1009: ["lose", *["recurse"] * 101, "main"],
    1010: ["lose", "with_array", "main"],
    1011: ["holding", "chain", "main"],
    1016: ["only_in_freed_memory", "main"],
    2001: ["lose", "child", *_IN_CHILD],
    2002: ["lose", "grandchild", "in_child", "child", *_IN_CHILD],
    2003: ["lose", "before_exec", *_IN_CHILD],
    2004: ["lose", "main"],
    2005: ["lose", "main"],
    2006: ["lose", "main"],
    2007: ["lose", "without_exit_handlers", *_IN_CHILD],
    2008: ["lose", "daemonize", *_IN_CHILD],
}


def own_functions(stack, program):
    """Those of the program itself, less its start-up code, which may have no name."""
    stack = stack if stack[-1].function else stack[:-1]
    ours = [frame.function for frame in stack if Path(frame.module or "").name == program]
    return [name for name in ours if not (name or "").startswith(("_start", "__libc_csu"))]


def gap_codes(recording, allowed=()):
    return sorted({gap.code for gap in recording.gaps()} - {"no-perf", "stripped", *allowed})


def inventory(recording):
    """Tells a block with a wrong verdict from one that was never recorded."""
    leaks = recording.leaks(kinds=["lost", "indirect", "possible", "reachable"])
    sites = [(site.process, site.live_bytes) for site in recording.heap()]
    verdicts = [(leak.process, leak.kind, leak.bytes) for leak in leaks]
    return "\n".join(map(str, [*recording.tree(), sites, verdicts]))


def check_tree(recording, allowed_gaps=()):
    """For tree.c under --heap."""
    assert gap_codes(recording, allowed_gaps) == []
    leaks = recording.leaks("tree", kinds=["lost", "indirect", "possible"])
    found = sorted((leak.bytes, leak.blocks, leak.kind) for leak in leaks)
    expected = sorted([(1012, 1, "indirect"), *((size, 1, "lost") for size in LOST)])
    assert found == expected, inventory(recording)
    lost = {leak.bytes: leak for leak in leaks if leak.kind == "lost"}
    assert {size: own_functions(leak.stack, "tree") for size, leak in lost.items()} == LOST
    assert [site.stack for site in recording.heap("tree") if not site.complete] == []
    reachable = [leak.bytes for leak in recording.leaks("tree", kinds=["reachable"])]
    assert [reachable.count(size) for size in (1013, 1014, 1015, 2009)] == [1] * 4

    owner = {size: recording.process(leak.process) for size, leak in lost.items()}
    root = owner[1001]
    assert {size for size in LOST if owner[size] == root} == {size for size in LOST if size < 2000}
    assert len({process.id for process in owner.values()}) == 9
    assert [owner[size].parent for size in (2001, 2003, 2007)] == [root.id] * 3
    assert (owner[2002].parent, owner[2003].end.exec) == (owner[2001].id, owner[2004].id)
    assert [owner[size].argv[1] for size in (2004, 2005, 2006)] == ["2004", "2005", "2006"]
    assert all(owner[size].end.code == 0 for size in (1001, 2001, 2002, 2004, 2005, 2006, 2007))


def check_tracepoints(recording, allowed_gaps=()):
    """For events.c under --trace '*' --trace-stacks 'app:*'."""
    assert gap_codes(recording, allowed_gaps) == []
    ticks = defaultdict(list)
    for event in recording.events("app:tick"):
        ticks[event.fields["name"]].append(event)
        assert all(event.context[key] == event.fields[key] for key in ("pid", "tid")), event
    stacks = {}
    for name, events in ticks.items():
        assert [event.fields["i"] for event in events] == list(range(3000))
        (id,) = {event.fields["forktail_stack"] for event in events}
        stack, complete = recording.event_stack(id)
        stacks[name] = (complete, own_functions(stack, "events"))
    assert stacks == {
        "main": (True, ["fire", "main"]),
        "thread": (True, ["fire", "in_thread"]),
        "child": (True, ["fire", "child", "in_child", "main"]),
        "exec": (True, ["fire", "main"]),
    }

    begin, fields, counter, end = (e for e in recording.events() if e.name != "app:tick")
    assert fields.fields["colour"].labels == ("GREEN",)
    expected = {
        "i8": -8,
        "u16": 65535,
        "i64": -(2**63),
        "u64": 2**64 - 1,
        "f32": 1.5,
        "f64": -1e300,
        "pointer": 0xFFFFFFF0,
        "text": "abc",
        "bytes": [1, 2, 255],
        "items": [-1, 2, -3],
    }
    assert {name: fields.fields[name] for name in expected} == expected
    epoch = forktail.open_trace(Path(recording.path, "trace")).env["forktail_epoch_ns"]
    slack = 1e6  # for an emulated clock
    assert begin.fields["before"] - slack < fields.time_ns - epoch < counter.fields["value"] + slack
    assert begin.time_ns <= fields.time_ns <= counter.time_ns <= end.time_ns


CRASHES = {
    "null_call": ("null", "execute", ["null_call"]),
    "among_threads": ("null", "write", ["null_write", "among_threads"]),
    "raised_again_at_once": ("null", "write", ["null_write", "raised_again_at_once"]),
    "overflow_in_thread": ("stack-end", "write", ["recurse", "recurse"]),
    "asserts": (None, None, ["asserts"]),
}


def check_crash(recording, mode):
    """For errors/crashes.c under --heap, built without tail calls."""
    [crash] = recording.errors()
    place, access, functions = CRASHES[mode]
    assert (recording.status, crash.place, crash.access) == (128 + crash.signal, place, access)
    assert own_functions(crash.stack, "crashes")[: len(functions)] == functions
    if mode == "among_threads":
        assert [own_functions(each.stack, "crashes") for each in crash.threads] == [
            ["wait_here"]
        ] * 2
    assert gap_codes(recording) == [] and 1001 in [leak.bytes for leak in recording.leaks()]
