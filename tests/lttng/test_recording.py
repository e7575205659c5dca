"""Programs that are instrumented for LTTng-UST, with no daemon."""

import os
import subprocess
import sys
from contextlib import closing

import pytest
from attach.tools import Attach, Service
from exports.test_guides import check_guide
from lttng.steps import Steps
from support import newest
from support.kits import build_kit
from support.lab import Run, need
from tracing.recorder import (
    assert_own_context,
    events,
    functions,
    names,
    pairs,
    totals,
    trace,
    values,
)

import forktail

LOG = "lttng_ust_tracelog:LTTNG_UST_TRACEPOINT_LOGLEVEL_"
SHOP = ("--trace=shop:*",)


def assert_fields(run):
    numbers = [event.fields for event in events(run, "shop:numbers")]
    assert numbers[2] == {
        "i8": 8,
        "i16": 0x708,
        "i32": 0x5060708,
        "i64": 0x102030405060708,
        "u8": 8,
        "u16": 0x708,
        "u32": 0x5060708,
        "u64": 0x102030405060708,
        "signed_hex": 0x708,
        "hex": 0x102030405060708,
        "big16": 0x807,
        "big32": 0x8070605,
        "big64": 0x807060504030201,
        "single": float("inf"),
        "twice": 1e300,
        "struct": 7,
    }
    assert (numbers[1]["signed_hex"], numbers[1]["u64"]) == (-1, 2**64 - 1)
    full, null, _ = (event.fields for event in events(run, "shop:runs"))
    assert (full["string"], null["string"]) == ('héllo "you"\n', "(null)")
    assert (full["array"], full["array_big"]) == ([1, -2, 0x304], [0x100, -257])
    assert (full["sequence"], full["sequence_big"]) == (
        [1, -2, 0x304, -32768],
        [0x100FEFF, 0x4030080],
    )
    assert (full["full_text"], full["short_text"], full["sequence_text"]) == ("abcd", "ab", "xy")
    assert not any(name.startswith(("unwritten", "secret")) for name in full)
    assert values(run, "shop:bytes", "text") == ["p" * 10000]
    assert values(run, "lttng_ust_trace*", "msg") == ["3 apples", "low", "detail"]
    assert run.gap_codes() == []


def test_every_type_of_field_beside_the_heap_and_the_samples(lab, shop):
    run = trace(lab, shop, "fields", flags=("--trace=*", "--heap", "--cpu"))
    assert_fields(run)
    assert totals(run)["shop:numbers"] == (6, 0)


@pytest.mark.slow
def test_recording_them_adds_nothing_to_the_heap(lab, shop):
    def heap(*flags):
        run = trace(lab, shop, "who", flags=("--heap", *flags))
        return sum(site.allocations for site in run.recording.heap()), run.sizes("lost", "possible")

    assert heap("--trace=*") == heap()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("c++", ["-O2", "-Wno-narrowing"]),
        ("clang", ["-O2", "-D_LGPL_SOURCE", "-llttng-ust-common"]),
        ("cc", ["-O2", "-flto", "-no-pie"]),
    ],
)
def test_other_ways_to_build(lab, shop_with, compiler, flags):
    assert_fields(trace(lab, shop_with(*flags, compiler=compiler), "fields"))


@pytest.mark.slow
def test_the_newest_lttng_and_its_blobs(lab, shop_with, build_newest, newest_libraries):
    (headers,) = newest.root().glob("usr/include/*-linux-gnu")
    flags = [
        "-DWITH_BLOBS",
        f"-isystem{headers}",
        f"-isystem{headers.parent}",
        f"-L{newest_libraries}",
    ]
    program = shop_with(*flags, builder=build_newest)
    run = trace(lab, program, "fields")
    assert_fields(run)
    (blobs,) = events(run, "shop:blobs")
    assert (bytes(blobs.fields["fixed"]), bytes(blobs.fields["variable"])) == (b"ab", b"abc")
    assert_own_context(trace(lab, program, "fork-inside"), "shop:who")


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("warning", {f"{LOG}WARNING"}),
        ("info", {f"{LOG}WARNING", "shop:choices"}),
        ("debug_unit", {f"{LOG}WARNING", "shop:choices", f"{LOG}DEBUG_UNIT"}),
    ],
)
def test_levels(lab, shop, level, expected):
    assert set(names(trace(lab, shop, "fields", flags=[f"--trace-level={level}"]))) == expected


def test_a_stack_begins_at_the_call_site(lab, shop):
    run = trace(lab, shop, "who", flags=(*SHOP, "--trace-stacks=shop:who"))
    assert functions(run, *events(run))[:2] == ["who", "main"]


def test_pids_and_threads_after_fork_exec_and_daemon(any_lab, shop):
    any_lab.env["LTTNG_HOME"] = str(any_lab.folder)
    run = trace(any_lab, shop, "family", flags=SHOP)
    assert_own_context(run, "shop:who")
    parent, child, execed, daemon = values(run, "shop:who", "pid")
    assert child == execed
    assert len({parent, child, daemon}) == 3


@pytest.mark.slow
@pytest.mark.parametrize("preload", ["", "liblttng-ust-fork.so.1"])
def test_recorded_and_dropped_add_up_with_8_threads_and_100_forks(lab, shop, preload):
    flags = (*SHOP, "--trace-buffer=256K")
    run = trace(lab, shop, "crowd", flags=flags, env={"LD_PRELOAD": preload})
    found = totals(run)
    assert sum(found["shop:tick"]) == int(run.stdout)
    assert found["shop:tick"][0] == run.recording.event_trace.check().counts["shop:tick"]
    assert found["shop:who"] == (200, 0)
    assert_own_context(run, "shop:who")


@pytest.mark.parametrize("scene", ["stuck", "fork-inside", "exit-inside"])
def test_a_thread_that_never_leaves_a_tracepoint_holds_up_no_exit(lab, shop, scene):
    trace(lab, shop, scene, flags=SHOP, timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["fork-inside", "exit-inside"])
def test_nor_the_closing_of_a_provider_at_that_exit(lab, shop, library, scene):
    trace(lab, shop, library("provider.c"), scene, flags=SHOP, timeout=60)


def test_a_thread_may_leave_a_tracepoint_after_lttngs_destructors(lab, shop):
    assert names(trace(lab, shop, "outlast", flags=SHOP)) == ["shop:during"]


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["cc", "c++", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_also_if_another_module_defines_it(lab, build, library, compiler, level):
    program = build("lttng/caller.c", level, library("plugin.c"), "-ldl", compiler=compiler)
    assert names(trace(lab, program, flags=SHOP)) == ["shop:during"]


def test_a_threads_first_event_keeps_errno(lab, shop):
    assert totals(trace(lab, shop, "threads", flags=SHOP))["shop:who"] == (100, 0)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [os.RTLD_NOW, os.RTLD_LAZY | os.RTLD_DEEPBIND])
def test_plugins_that_each_have_a_copy_of_the_provider(lab, build, library, mode):
    plugins = [library("plugin.c", f"-DCOPY={n}") for n in range(2)]
    for order in (plugins, [plugins[0], *plugins]):
        run = trace(lab, build("lttng/host.c", "-ldl"), mode, *order, flags=SHOP)
        assert values(run, "shop:tick") == list(range(1, len(order) + 1))


@pytest.mark.slow
def test_a_provider_is_unloaded_while_its_event_fires(lab, build, library):
    program = build("lttng/unloading.c", "-ldl")
    run = trace(lab, program, library("provider.c"), flags=(*SHOP, "--heap"))
    assert values(run, "shop:tick") == list(range(50))
    assert set(values(run, "shop:during", "result")) == {0}
    assert not run.recording.errors()


def test_null_and_enormous_sequences(lab, shop):
    run = trace(lab, shop, "wild", flags=SHOP)
    huge, endless, null, large, empty = (event.fields for event in events(run, "shop:bytes"))
    for fields, cut in (huge, 2 << 30), (endless, 2**32 - 1):
        assert (len(fields["bytes"]), fields["text"], fields["forktail_cut_bytes"]) == (0, "", cut)
    assert (len(null["bytes"]), null["text"]) == (0, "(null)")
    assert empty["text"] == ""
    assert bytes(large["bytes"]) == b"l" * 32768
    assert large["forktail_cut_bytes"] == 200_000 - 32768
    assert pairs(run)[3] == ("shop:pair", {"items": [0, 0], "forktail_cut_bytes": 8})
    assert run.gap_codes() == ["fields-cut"]


@pytest.mark.slow
def test_a_field_that_cannot_be_described(lab, shop_with):
    run = trace(lab, shop_with("-DWITH_ODD_FIELD"), "who", flags=SHOP)
    (gap,) = run.recording.gaps()
    assert (gap.code, names(run)) == ("lttng-field", ["shop:who"])
    assert gap.reason.endswith(": shop:odd")


def test_a_provider_of_an_unknown_version(lab, build):
    run = trace(lab, build("lttng/strange.c", "-llttng-ust"))
    (gap,) = run.recording.gaps()
    assert (gap.code, run.stdout) == ("lttng-version", "refused\n")
    assert gap.reason.endswith(": future:*")


def test_both_sorts_of_tracepoint_in_one_program(lab, build):
    cflags = lab.forktail("cflags").stdout.strip()
    run = trace(lab, build("lttng/both.c", cflags, "-llttng-ust"))
    assert (names(run), run.gap_codes()) == (["lttng_ust_tracef:event", "app:ours"], [])


def test_control_switches_those_that_were_named_and_tells_of_the_others(lab, shop):
    live = Steps.start(lab, shop, "--trace=shop:tick")
    assert live.tell("") == 0, "an event that nobody wants is off for the program too"
    forktail.control(live.path, "disable", "shop:tick")
    live.tell("")
    forktail.control(live.path, "enable", "shop:[te]*")
    live.tell("")
    run = live.finish()
    assert values(run, "shop:*") == [0, 2]
    (gap,) = run.recording.gaps()
    assert (gap.code, gap.reason.rpartition(": ")[2]) == ("lttng-late", "shop:empty")


@pytest.mark.slow
def test_the_flight_recorder_keeps_the_latest(lab, shop):
    flags = ("--trace=shop:tick", "--flight-recorder=64K")
    run = trace(lab, shop, "steps", flags=flags, input="\n" * 20_000)
    kept = values(run, "shop:tick")
    assert kept[0] > 0 and kept == list(range(kept[0], 20_000))


def test_an_attach_says_that_it_misses_them(lab, shop):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([shop, "steps"], **lab.options(**pipes)) as program:
        print(file=program.stdin, flush=True)
        program.stdout.readline()
        path = lab.new_path()
        lab.forktail("record", "-q", "-o", path, "--trace=*", "-p", program.pid, "--duration=0.1")
    assert "lttng" in [gap.code for gap in forktail.open(path).gaps()]


@pytest.mark.slow
@pytest.mark.parametrize("ends_first", [False, True])
def test_also_if_they_are_loaded_after_it(lab, library, ends_first):
    script = "import ctypes, os; print(os.getpid()); print(ctypes.CDLL(input())); os.read(0, 1)"
    with (
        closing(Service(lab, sys.executable, "-uc", script)) as service,
        closing(Attach(lab, "-p", service.pid, "-q", "--trace=*")) as attach,
    ):
        service.ask(library("plugin.c"))
        if ends_first:
            service.finish()
        run = attach.finish() if ends_first else attach.stop()
    assert "lttng" in run.gap_codes()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_devices_kit_records_them(lab, shop):
    collector, path = build_kit(f"{os.uname().machine}-gnu") / "forktail-collect", lab.new_path()
    done = lab.run(collector, "--trace=*", "-o", path, "--", shop, "fields")
    assert_fields(Run(done.returncode, done.stdout, done.stderr, path))


@pytest.mark.slow
def test_the_guide_runs_as_written(lab):
    need("bash", "babeltrace2")
    check_guide(lab, "lttng")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-O2", "-flto", "-no-pie")])
def test_the_tracepoints_of_a_binary_are_listed(lab, shop_with, flags):
    listed = lab.json("events", "--list", shop_with(*flags), "--name=shop:[ce]*")["tracepoints"]
    assert [(row["name"], row["kind"]) for row in listed] == [
        ("shop:choices", "lttng"),
        ("shop:empty", "lttng"),
    ]
