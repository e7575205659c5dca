"""Beside LTTng itself, which must record what forktail does."""

import signal
from pathlib import Path

import pytest
from lttng.peer import printed
from lttng.steps import Steps
from processes.tools import state
from support.lab import need, wait_until
from tracing.recorder import names, trace, values

pytestmark = pytest.mark.slow
# However slow the machine, LTTng has its events on before main.
PATIENT = {"LTTNG_UST_REGISTER_TIMEOUT": -1}


def exported(lab, run):
    folder = lab.folder / "exported"
    done = lab.forktail("export", run.path, "--format=ctf", "-o", folder)
    assert done.returncode == 0, done.stderr
    return printed(lab, folder)


def test_babeltrace_prints_the_same_of_both_recordings(user_lab, daemon, shop):
    globs = ["shop:*", "lttng_ust_trace*"]
    with daemon.session(",".join(globs)):
        flags = ["--heap", *(f"--trace={glob}" for glob in globs)]
        run = trace(user_lab, shop, "fields", flags=flags, env=PATIENT)
    theirs = printed(user_lab, daemon.trace)
    assert len(theirs) == len(names(run)) > 20
    assert exported(user_lab, run) == theirs
    assert not run.recording.errors()


def test_a_real_server_that_opens_its_provider(user_lab, daemon):
    """Mir tries each file as a graphics driver, and gives up."""
    need("miral-shell")
    if not (providers := list(Path("/usr/lib").glob("*/mir/tools/libmirserverlttng.so"))):
        pytest.skip("missing tool: mir-test-tools")
    (drivers := user_lab.folder / "drivers").mkdir()
    for name in "first.so", "second.so":
        (drivers / name).write_text(name)
    env = PATIENT | {"LD_LIBRARY_PATH": providers[0].parent, "XDG_RUNTIME_DIR": user_lab.folder}
    options = ["--shared-library-prober-report=lttng", "--console-provider=none"]
    command = ["miral-shell", *options, f"--platform-path={drivers}"]
    with daemon.session("mir_*"):
        run = trace(user_lab, *command, flags=["--trace=mir_*"], env=env, status=1)
    theirs = printed(user_lab, daemon.trace)
    assert sum("loading_failed" in line for line in theirs) == 2
    assert exported(user_lab, run) == theirs


def test_a_session_comes_and_goes_while_the_program_runs(user_lab, daemon, shop):
    live = Steps.start(user_lab, shop, "--trace=shop:tick", "--heap", env=PATIENT)
    live.tell("")
    with daemon.session("shop:*"):
        live.tell("")
        daemon.tell("stop")
        live.tell("")
        daemon.tell("start")
        live.tell("")
    live.tell("")
    run = live.finish()
    assert (run.status, values(run, "shop:*"), run.sizes("lost")) == (0, [0, 1, 2, 3, 4], {})
    ticks = [line for line in printed(user_lab, daemon.trace) if "shop:tick" in line]
    assert [line.rpartition("{")[2] for line in ticks] == [" i = 1 }", " i = 3 }"]


def test_lttng_still_waits_for_its_own_probes_before_an_unload(user_lab, daemon, build, library):
    command = build("lttng/unloading.c", "-ldl"), library("provider.c")
    with daemon.session("shop:during"):
        run = trace(user_lab, *command, flags=["--trace=shop:tick"], env=PATIENT)
    assert values(run, "shop:tick") == list(range(50))


@pytest.mark.parametrize("scene", ["exit-inside", "crowd"])
def test_a_session_for_other_events_makes_no_exit_hang(user_lab, daemon, shop, scene):
    with daemon.session("shop:empty"):
        trace(user_lab, shop, scene, flags=["--trace=shop:*"], env=PATIENT, timeout=90)


@pytest.mark.parametrize("flags", [["--trace=shop:*"], ["--heap"]])
def test_a_stopped_daemon_is_not_waited_for(user_lab, daemon, shop, flags):
    """LTTng says, when it debugs, whether it has waited in vain."""
    daemon.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(daemon.process.pid) == "T")
    debugging = {"LTTNG_UST_DEBUG": 1}
    said = trace(user_lab, shop, "who", flags=flags, env=debugging).stderr
    assert "not accepting connections to local" in said
    assert "Timed out waiting" not in said
    chosen = debugging | {"LTTNG_UST_REGISTER_TIMEOUT": 100}
    assert "Timed out waiting" in trace(user_lab, shop, "who", flags=flags, env=chosen).stderr


def test_a_healthy_daemon_is_waited_for(user_lab, daemon, shop):
    with daemon.session("shop:who"):
        run = trace(user_lab, shop, "who", flags=["--trace=shop:who"])
    assert len(printed(user_lab, daemon.trace)) == len(names(run)) == 1
