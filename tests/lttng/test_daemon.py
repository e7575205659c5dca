"""Beside LTTng itself, which must record what forktail does."""

import signal

import pytest
from lttng.peer import printed
from processes.tools import state
from support.lab import need, wait_until
from tracing.recorder import names, trace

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


def test_a_real_library(user_lab, daemon):
    need("cam")
    with daemon.session("libcamera:*"):
        run = trace(user_lab, "cam", "--list", flags=["--trace=libcamera:*"], env=PATIENT)
    theirs = printed(user_lab, daemon.trace)
    assert theirs
    assert exported(user_lab, run) == theirs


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
