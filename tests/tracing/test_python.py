"""Tracepoints in Python programs."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from tracing.recorder import assert_own_context, events, names, pairs, totals, trace, values

import forktail
import forktail.tracing


def python(script):
    return [sys.executable, "-c", f"import forktail\n{script}"]


# Before a script, this makes it do without the extension.
PORTABLE = "import sys\nsys.modules['forktail.tracing._emitter'] = None\n"
both_ways = pytest.mark.parametrize(
    "way", ["", pytest.param(PORTABLE, marks=pytest.mark.slow)], ids=["extension", "portable"]
)


@both_ways
def test_values_of_every_type(lab, way):
    script = r"""
class Broken:
    def __str__(self): raise RuntimeError
forktail.event("py:empty")
forktail.event("py:plain", name="é", yes=True, low=-2**63, high=2**64 - 1, real=0.25)
forktail.event("py:runs", raw=b"a\0", ints=[1, -2], reals=(1, 0.5))
forktail.event("py:odd", none=None, big=2**64, mixed=[1, "a"], nul="a\0b", lone="\ud800",
               broken=Broken(), **{"a b;": 1})
forktail.event("py:plain", name=1)
forktail.event("py:long", text="x" * 5000)
forktail.event('py:"a|b"\0')
forktail.counter("py:depth", 1.5)
"""
    run = trace(lab, *python(way + script))
    assert pairs(run) == [
        ("py:empty", {}),
        ("py:plain", {"name": "é", "yes": 1, "low": -(2**63), "high": 2**64 - 1, "real": 0.25}),
        (
            "py:runs",
            {"_raw_length": 2, "raw": [97, 0], "_ints_length": 2, "ints": [1, -2]}
            | {"_reals_length": 2, "reals": [1.0, 0.5]},
        ),
        (
            "py:odd",
            {"none": "None", "big": str(2**64), "mixed": "[1, 'a']", "nul": "a\\x00b"}
            | {"lone": "\\ud800", "broken": "<Broken with no str>", "a_b_": 1},
        ),
        ("py:plain", {"name": 1}),
        ("py:long", {"text": "x" * 4096, "forktail_cut_bytes": 904}),
        ("py:_a_b__", {}),
        ("py:depth", {"value": 1.5}),
    ]
    assert {row.name: row.kind for row in run.recording.tracepoints()}["py:depth"] == "counter"


ODD_VALUES = r"""
import enum, sys
class Colour(enum.IntEnum): RED = 3
class Real(float): pass
class Text(str):
    def __str__(self): return "its own"
class Nested:
    def __str__(self):
        items.clear()
        forktail.event("py:values", value="inner")
        return "outer"
class Interrupts:
    def __str__(self): raise KeyboardInterrupt
values = [0, -1, 2**63 - 1, 2**63, -2**63 - 1, False, Colour.RED, Real(2), float("inf"), "",
          "\udcff", Text("x"), b"", bytearray(b"ab"), [], [True], [1, 0.5], [0.5, 1], [0.5, 2.5],
          [2**63], (7,), [0.5, None], None, {"a": 1}]
for value in values:
    forktail.event("py:values", value=value)
items = [1, 2]
forktail.event("py:values", before=items, value=Nested(), after=items)
forktail.event("py:wide", **{f"f{i}": str(i) for i in range(40)})
with forktail.span("py:span", value=1): pass
def fire():
    for value in values:
        with forktail.span("py:leak", value=value):
            try: forktail.event("py:leak", text="x" * len(values), value=value, stop=Interrupts())
            except KeyboardInterrupt: pass
            else: sys.exit("swallowed")
def counts():
    fire()
    return sys.getallocatedblocks(), sys.getrefcount(values[-1]), sys.getrefcount(values[14])
before = counts()
for _ in range(20): after = counts()
assert after[0] < before[0] + 20 * len(values) // 2 and after[1:] == before[1:], (before, after)
print(*(name for name in ("_emitter", "portable") if sys.modules.get("forktail.tracing." + name)))
"""


def check_odd_values(run):
    assert values(run, "py:values", "value") == [
        *(0, -1, 2**63 - 1, 2**63, str(-(2**63) - 1), 0, 3, 2.0, float("inf"), "", "\\xff"),
        *("its own", [], [97, 98], [], [1], [1.0, 0.5], [0.5, 1.0], [0.5, 2.5], f"[{2**63}]", [7]),
        *("[0.5, None]", "None", "{'a': 1}", "inner", "outer"),
    ]
    last = events(run, "py:values")[-1].fields
    assert (last["before"], last["after"]) == ([1, 2], [])
    assert events(run, "py:wide")[0].fields == {f"f{i}": str(i) for i in range(32)}
    assert len(events(run, "py:span_end")) == 1 and not events(run, "py:leak")


@both_ways
def test_odd_values_and_a_str_that_fires(lab, way):
    run = trace(lab, *python(way + ODD_VALUES))
    check_odd_values(run)
    assert run.stdout == ("portable\n" if way else "_emitter\n")


@pytest.mark.slow
@pytest.mark.parametrize(("version", "emitter"), [("3.15", "_emitter"), ("3.14t", "portable")])
def test_threads_of_other_pythons(lab, version, emitter):
    program = Path(os.environ.get("OTHER_PYTHONS", "/none"), version, "bin/python")
    if not program.exists():
        pytest.skip(f"missing tool: Python {version}; see .ci/fetch-pythons")
    package = lab.folder / "forktail"
    shutil.copytree(Path(forktail.tracing.__file__).parent, package / "tracing", dirs_exist_ok=True)
    shutil.copy(forktail.__file__, package)
    shutil.copy(find_spec("forktail.tracing._emitter").origin, package / "tracing")
    threads = """
import threading
def tick():
    for i in range(500): forktail.event("py:tick", i=i, **{f"f{i % 50}": str(i)})
for _ in range(4): threading.Thread(target=tick).start()
"""
    script = f"import forktail\n{ODD_VALUES}{threads}"
    run = trace(lab, program, "-c", script, env={"PYTHONPATH": str(lab.folder)})
    check_odd_values(run)
    assert run.stdout == f"{emitter}\n"
    ticks = [event.fields for event in events(run, "py:tick")]
    assert sorted(fields["i"] for fields in ticks) == sorted([*range(500)] * 4)
    assert all(fields[f"f{fields['i'] % 50}"] == str(fields["i"]) for fields in ticks)


def test_spans_as_blocks_and_decorators(lab):
    script = """
import asyncio, contextlib, inspect
@forktail.span("py:call", n=1)
def call(depth):
    "Its own words."
    return call(depth - 1) if depth else "result"
@forktail.span("py:generate")
def generate():
    yield forktail.event("py:inside")
@forktail.span("py:wait")
async def wait():
    await asyncio.sleep(0)
    forktail.event("py:inside")
with contextlib.suppress(KeyError), forktail.span("py:block", path="/"):
    raise KeyError
assert (call(1), call.__doc__) == ("result", "Its own words.")
assert inspect.isgeneratorfunction(generate) and inspect.iscoroutinefunction(wait)
list(generate())
asyncio.run(wait())
"""
    run = trace(lab, *python(script))
    assert " ".join(names(run)).replace("py:", "") == (
        "block_begin block_end call_begin call_begin call_end call_end "
        "generate_begin inside generate_end wait_begin inside wait_end"
    )
    outer, _, _, end = events(run, "py:call_*")
    assert (outer.fields, end.fields) == ({"n": 1}, {"duration_ns": end.time_ns - outer.time_ns})
    assert totals(run)["py:call"] == (2, 0)


def test_levels_and_the_logging_handler(lab):
    script = """
import logging
class Unwanted:
    def __str__(self): print("formatted")
logging.basicConfig(level=logging.DEBUG, handlers=[forktail.LogHandler()], format="%(message)s")
forktail.log("debug", "py:detail", value=Unwanted())
forktail.log("error", "py:failure")
logging.getLogger("shop").info("%s", Unwanted())
logging.getLogger("noisy").error("%s", Unwanted())
logging.getLogger("shop.db").warning("%d rows", 3)
"""
    run = trace(lab, *python(script), flags=["--trace=!log:noisy", "--trace-level=warning"])
    place = {"file": "<string>", "line": 11, "function": "<module>"}
    assert pairs(run) == [
        ("py:failure", {}),
        ("log:shop.db", {"level": "WARNING", "message": "3 rows", **place}),
    ]
    assert (run.stdout, run.stderr) == ("", "")
    with pytest.raises(ValueError, match="loud"):
        forktail.log("loud", "py:any")


def test_threads_and_forks(lab):
    script = """
import os, threading
def tick(i): forktail.event("app:tick", i=i, pid=os.getpid(), tid=threading.get_native_id())
tick(0)
if not os.fork():
    tick(1)
    os._exit(0)
os.wait()
threading.Thread(target=tick, args=[2]).start()
"""
    run = trace(lab, *python(script))
    assert values(run, "app:tick") == [0, 1, 2]
    assert_own_context(run)


USE_ALL = """
forktail.event("py:a", n=1), forktail.counter("py:b", 1), forktail.log("info", "py:c")
with forktail.span("py:d"): pass
"""


def test_outside_a_recording_it_loads_next_to_nothing(lab):
    script = f"""
import sys
before = set(sys.modules)
{USE_ALL}
assert forktail.span("py:e")(print) is print
print(*set(sys.modules) - before, "ctypes" in sys.modules)
"""
    assert lab.run(*python(script)).stdout == "forktail.tracing False\n"


def test_an_inherited_variable_without_an_agent(lab):
    done = lab.run(*python(USE_ALL), env={"FORKTAIL_AGENT": "stale"})
    assert (done.returncode, done.stderr) == (0, "")


def test_a_python_without_ctypes_runs_unharmed(lab):
    run = trace(lab, *python(f"import sys\nsys.modules['ctypes'] = None{USE_ALL}"))
    assert (events(run), run.stderr) == ([], "")


def test_more_names_than_there_is_room_for_are_a_gap(lab):
    run = trace(
        lab, *python("for i in range(17000): forktail.event(f'py:e{i}')"), flags=["--trace=py:e0"]
    )
    assert names(run) == ["py:e0"] and "too-many-tracepoints" in run.gap_codes()
