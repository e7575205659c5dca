"""The command starts as it would without forktail."""

import os
import resource
import signal

import pytest
from support.lab import FORKTAIL

MODES = pytest.mark.parametrize("flags", [["-q"], ["-q", "--background"]], ids=["plain", "bg"])


@pytest.mark.parametrize(("end", "status"), [("exit 42", 42), ("signal 11", 139)])
def test_exit_status(lab, steps, end, status):
    run = lab.record(*steps(f"end {end}"))

    assert (run.status, run.recording.status) == (status, status)


def test_stdin_and_stdout(lab):
    run = lab.record("tac", input="a\nb\n", flags=())

    assert run.stdout == "b\na\n"


@MODES
@pytest.mark.parametrize("closed", [(), (0,), (0, 2)], ids=str)
def test_descriptors(lab, steps, flags, closed):
    def arrange():
        os.dup2(1, 3)
        os.dup2(1, 40)
        for fd in closed:
            os.close(fd)

    command = steps("list /proc/self/fd")
    run = lab.record(*command, flags=flags, preexec_fn=arrange, close_fds=False)

    assert run.status == 0
    assert run.stdout == lab.run(*command, preexec_fn=arrange, close_fds=False).stdout
    assert {"3", "40"} <= set(run.stdout.split())


@MODES
@pytest.mark.parametrize("unusual", [False, True])
def test_signal_state_umask_and_limits(lab, flags, unusual):
    def arrange():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD, signal.SIGTTOU):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGTERM})
        os.umask(0o27)
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))

    command = ["grep", "-hE", "^(SigBlk|SigIgn|SigPnd|ShdPnd|Umask|Max|NoNew)"]
    command += ["/proc/self/status", "/proc/self/limits"]
    options = {"preexec_fn": arrange if unusual else lambda: None}
    run = lab.record(*command, flags=flags, **options)

    assert (run.status, run.stdout) == (0, lab.run(*command, **options).stdout)


@MODES
@pytest.mark.parametrize("trap", ["PIPE", "XFSZ"])
def test_signals_that_python_ignores_too(lab, flags, trap):
    shell = ["sh", "-c", f'trap "" {trap}; "$@"; exit', "sh"]
    command = ["grep", "SigIgn", "/proc/self/status"]
    recorded = lab.run(*shell, FORKTAIL, "record", "--heap", *flags, "--", *command)

    assert recorded.stdout == lab.run(*shell, *command).stdout != lab.run(*command).stdout


@MODES
def test_the_environment_gains_two_variables(lab, flags):
    lab.env = {"PATH": os.defpath, "ODD": "a\nb=c", "XDG_CACHE_HOME": lab.env["XDG_CACHE_HOME"]}
    run = lab.record("env", "-0", flags=flags)

    seen = dict(entry.split("=", 1) for entry in run.stdout.split("\0")[:-1])
    assert seen.pop("LD_PRELOAD") and seen.pop("FORKTAIL_AGENT")
    assert seen == lab.env


def test_the_users_own_preload_stays(lab, steps):
    command = "grep -c -m1 libm.so /proc/self/maps"
    script = f"{command}; LD_PRELOAD=libm.so.6 {command}; LD_PRELOAD= {command}; "
    script += "LD_PRELOAD=libm.so.6 {} {} {}".format(*steps("leak 101"))
    run = lab.record("sh", "-c", script, env={"LD_PRELOAD": "libm.so.6"})

    assert (run.stdout, run.stderr, run.gap_codes()) == ("1\n1\n0\n", "", [])
    assert run.sizes(process="steps") == {101: 1}
