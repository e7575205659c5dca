"""Tracepoints in Python programs."""

import sys

import pytest
from tracing.recorder import assert_own_context, events, names, pairs, totals, trace, values

import forktail


def python(script):
    return [sys.executable, "-c", f"import forktail\n{script}"]


def test_values_of_every_type(lab):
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
    run = trace(lab, *python(script))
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
