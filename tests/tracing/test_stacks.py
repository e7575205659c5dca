"""An event's stack is the same whether the full unwinder takes it or the quick walk."""

import subprocess

import pytest
from support.lab import PROGRAMS, need
from tracing.recorder import events, functions, trace

STACKS = ("--trace=app:*", "--trace-stacks=app:*")
OPTIMISED = ("-O2", "-fno-partial-inlining", "-fno-optimize-sibling-calls")


def ids(found):
    return [event.fields["forktail_stack"] for event in found]


def stack_of(run, event):
    stack, complete = run.recording.event_stack(event.fields["forktail_stack"])
    return [frame.function for frame in stack], complete


@pytest.mark.parametrize(
    ("build_flags", "flags"),
    [
        (OPTIMISED, ()),
        pytest.param(OPTIMISED, ("--heap",), marks=pytest.mark.slow),
        pytest.param(("-O0",), (), marks=pytest.mark.slow),
    ],
    ids=["optimised", "heap", "frame pointers"],
)
def test_stacks_of_every_shape(lab, traced, build_flags, flags):
    flags = (*STACKS, "--trace=libc:calloc", "--trace-stacks=libc:calloc", *flags)
    run = trace(lab, traced("stacks.c", *build_flags), "shapes", flags=flags)
    expected = {
        "app:odd_frames": (3, "below_odd_frames grown aligned shapes main"),
        "app:thread": (3, "in_thread thread_main"),
        "app:coroutine": (3, "in_coroutine coroutine_main"),
        "app:without_tables": (6, "without_tables shapes main"),
        "app:child": (6, "in_child shapes main"),
        "app:handler": (3, "on_signal"),
        "app:second_handler": (3, "on_signal"),
    }
    for name, (count, start) in expected.items():
        found = events(run, name)
        assert ids(found) == ids(found)[:1] * count, name
        assert functions(run, found[-1])[: len(start.split())] == start.split()
    ours = ["on_signal", "on_signal", "raising", "shapes", "main"]
    nested = functions(run, events(run, "app:second_handler")[-1])
    assert [name for name in nested if name in ours] == ours
    callers = [functions(run, event)[1] for event in events(run, "app:twins")]
    assert callers == (["left"] * 3 + ["right"] * 3) * 2
    callocs = [event for event in events(run, "libc:calloc") if event.fields["size"] == 4321]
    assert [functions(run, event)[:2] for event in callocs] == [["allocating", "shapes"]] * 3

    bad = [stack_of(run, event) for event in events(run, "app:bad_frame")]
    assert [complete for _, complete in bad] == ([True] * 3 + [False] * 3) * 2
    assert all(names == ["below_bad_frame", "with_bad_frame"] for names, whole in bad if not whole)

    outer = functions(run, events(run, "app:without_tables")[0])[1:]
    deep = events(run, "app:deep")
    assert {127, 128, 129} <= {event.fields["i"] + len(outer) for event in deep}
    for event in deep:
        whole = ["recurse"] * event.fields["i"] + outer
        assert stack_of(run, event) == (whole[:128], len(whole) <= 128)


@pytest.mark.slow
def test_threads_and_signals_share_the_rules(lab, traced):
    run = trace(lab, traced("stacks.c", *OPTIMISED), "storm", flags=STACKS)
    deep = {(e.fields["i"], e.fields["forktail_stack"]): e for e in events(run, "app:deep")}
    assert sorted(depth for depth, _ in deep) == list(range(1, 21))
    for (depth, _), event in deep.items():
        assert functions(run, event)[: depth + 1] == ["recurse"] * depth + ["stormy"]
    alarms = [stack_of(run, event)[0] for event in events(run, "app:alarm")]
    assert len(alarms) >= 50 and {names[0] for names in alarms} == {"on_alarm"}
    inside = [names[names.index("recurse") :] for names in alarms if "recurse" in names]
    assert inside and all(names[names.count("recurse")] == "stormy" for names in inside)


@pytest.mark.parametrize(
    ("build_id", "is_one_path", "flags"),
    [
        ("sha1", True, ()),
        pytest.param("sha1", False, (), marks=pytest.mark.slow),
        pytest.param("sha1", True, ("--heap",), marks=pytest.mark.slow),
        pytest.param("none", False, (), marks=pytest.mark.slow),
    ],
)
def test_another_library_at_the_same_address(lab, traced, build_id, is_one_path, flags):
    sizes = {"alpha": 200, "omega": 200, "delta": 600}
    order = ["alpha", "omega", "delta", "alpha", "omega"]
    shared = ("-shared", "-fPIC", "-fomit-frame-pointer", f"-Wl,--build-id={build_id}")
    plugins = [traced("swapped.c", *shared, f"-DWHO={w}", f"-DBYTES={sizes[w]}") for w in order]
    path = lab.folder / "plugin.so" if is_one_path else "-"
    run = trace(lab, traced("swapped.c", "-ldl"), path, *plugins, flags=(*STACKS, *flags))
    found = events(run, "app:back")
    assert found[-1].fields["from"] == found[-4].fields["from"]
    stacks = [functions(run, event)[:4] for event in found]
    assert stacks == [["back", who, "work", "main"] for who in order for _ in range(3)]


@pytest.mark.slow
def test_c_that_go_has_called(lab):
    need("go")
    program = lab.folder / "from_go"
    source = PROGRAMS / "tracing/from_go.go"
    subprocess.run(["go", "build", "-o", program, source], check=True)
    run = trace(lab, program, flags=STACKS)
    stacks = [functions(run, event) for event in events(run, "app:from_go")]
    assert [names.count("main.descend") for names in stacks] == [2] * 3 + [50] * 3
    assert stacks[0] == stacks[2] and all("main.main" in names for names in stacks)
