"""--usdt-string, and --filter on the events that the kernel serves."""

import pytest
from probes.test_kernel import lab, trace  # noqa: F401
from tracing.recorder import totals, values

pytestmark = pytest.mark.slow

OPEN = ["--trace", "usdt:shop:open"]


@pytest.fixture
def strings(build):
    build.need("-include", "sys/sdt.h", what="sys/sdt.h")
    return lambda *flags: build("probes/strings.c", *flags)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_good_bad_and_long_strings(lab, strings, level):  # noqa: F811
    named = ["--usdt-string", "*:open:arg[01]", "--usdt-string", "usdt:shop:many:*"]
    run = trace(lab, ["--trace", "usdt:shop:*", *named], strings(level))

    assert run.status == 0, run.stderr
    long = "x" * 511
    texts = ["/etc/motd", "(null)", "", "at the edge", long + "[...]", long, "café \\xff", ""]
    assert values(run, "usdt:shop:open", "arg1") == texts
    assert values(run, "usdt:shop:open", "arg0") == list(range(8))  # too narrow for a pointer
    assert values(run, "usdt:shop:open", "arg2")[1] == 0
    (many,) = run.recording.events("usdt:shop:many")
    assert many.fields == {f"arg{index}": "x" * 143 + "[...]" for index in range(12)}
    gaps = {gap.code: gap.count for gap in run.recording.gaps() if gap.what == "events"}
    assert gaps == {"usdt-strings-cut": 13, "usdt-strings-blank": 1}
    assert not any(b"hunter2" in file.read_bytes() for file in (run.path / "events").iterdir())


def test_filters_on_probes(lab, strings):  # noqa: F811
    chosen = [
        'usdt:* if arg1 == "/etc/*" || arg1 == "(null)" || arg0 >= 6',
        'kernel:* if filename == "*/strings" && pid == $ctx.vpid',
        '$ctx.procname == "strings" && $ctx.cpu_id >= 0',
    ]
    flags = [*OPEN, "--trace=kernel:sched:sched_process_exec", "--usdt-string=*:arg1"]
    run = trace(lab, [*flags, *(f"--filter={text}" for text in chosen)], "env", strings())

    assert values(run, "usdt:shop:open", "arg0") == [0, 1, 6, 7]
    assert totals(run) == {"usdt:shop:open": (4, 0), "kernel:sched:sched_process_exec": (1, 0)}
    assert run.gap_codes() == []


def test_a_glob_that_names_no_pointer_is_refused(lab, strings):  # noqa: F811
    run = trace(lab, [*OPEN, "--usdt-string", "usdt:shop:open:arg0"], strings())

    assert run.status == 125 and "the nearest are usdt:shop:open:arg" in run.stderr
    assert not run.path.exists()
