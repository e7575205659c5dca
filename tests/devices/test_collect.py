"""forktail-collect by itself, as on a device."""

import os
import re
import shlex
import shutil
import signal
import subprocess

import click
import pytest
from processes.tools import children, state
from relay.tools import Relay, assert_whole, gap_codes, named
from support.lab import wait_until

import forktail
from forktail.cli import record
from forktail.cli.flags import plan_of
from forktail.errors import LaunchError
from forktail.installation import AGENT, COLLECTOR, native_file

COLLECT = native_file(COLLECTOR)
NUMBER = r"[\d.]+(e[-+]\d+)?"
NEED_PYTHON = {
    *("--fail-on-leak", "--leak-kinds", "--suppressions", "--no-default-suppressions"),
    *(
        "--fail-on-error",
        "--debug-dir",
        "--sysroot",
        "--debuginfod",
        "--interpreter-frames",
        "--json",
        "--usdt-binary",
        "--usdt-string",
        "--ssh",
        "--ssh-command",
    ),
}


def plan_of_record(arguments):
    return plan_of(record.command.make_context("record", list(arguments)))


def comparable(words):
    """Each finds the agent in its own way, and writes numbers in its own. Order counts only among
    the values of one option."""
    pairs = sorted((word.partition("=")[::2] for word in words), key=lambda pair: pair[0])
    return [
        (name, name == "--preload" or (float(value) if re.fullmatch(NUMBER, value) else value))
        for name, value in pairs
    ]


def plan_of_collect(lab, *arguments):
    done = lab.run(COLLECT, "--print-plan", *arguments)
    assert done.returncode == 0, done.stderr
    return comparable(done.stdout.splitlines())


def test_it_takes_or_refuses_every_option_of_record(lab):
    options = [p for p in record.command.params if isinstance(p, click.Option)]
    names = {name for option in options for name in (*option.opts, *option.secondary_opts)}
    listed = lab.run(COLLECT, "--help").stdout.partition("Options:")[2]
    offered = {
        name for line in re.findall(r"^  (?:-\w, )?\S+", listed, re.M) for name in line.split()
    }
    own = {"-h", "--help", "--version", "--resume"}
    assert {name.rstrip(",") for name in offered} - own == names - NEED_PYTHON
    for name in NEED_PYTHON:
        done = lab.run(COLLECT, name, "true")
        assert done.returncode == 125 and re.search(r"needs Python; \w+", done.stderr), name


@pytest.mark.parametrize(
    "line",
    [
        "true",
        "--heap true --cpu",
        "--memcheck true",
        "-qF99 --off-cpu -- true",
        "--heap-sample 1.5KiB --only 'a*' --skip p12 --no-follow-fork --no-follow-exec true",
        "--heap --only 'nginx: worker' --no-follow-fork --follow-fork --no-wait true",
        "--heap --skip=é --duration 500ms --wait-timeout ' 1.5 m' true",
        "--trace '!a:*' --trace-level WARNING --trace-stacks 'b:*' --trace-buffer 64M true",
        "--trace a:* --trace b --flight-recorder 1g --off-cpu --duration 2h true",
        "--trace-buffer=128k --frequency 50 --sample-buffer 600K true",
        "--to [::1]:9 --token-file f --spool 1M --relay-timeout .5 true",
        "--to 9 --cpu true",
        "--filter 'a:* if b == \"c; d\"' --filter=-e true",
        "-p PID",
        "-p PID,PID --pid ' PID PID' --heap --duration 10",
        "-a --off-cpu",
    ],
)
def test_it_makes_the_plan_that_record_makes(lab, line):
    arguments = shlex.split(line.replace("PID", str(os.getpid())))
    plan = plan_of_record(arguments)
    expected = comparable(plan.collector_arguments()[1:])
    assert plan_of_collect(lab, *arguments) == expected
    if not plan.to:  # and so does --ssh
        assert plan_of_collect(lab, *plan.device_arguments(), "--", *plan.command) == expected


@pytest.mark.parametrize(
    "line",
    [
        "",
        "-p 1 true",
        "-p 99999999",
        "-p 12x",
        "-p 0",
        "--cgroup /no/such",
        "-a --heap",
        "-a --background",
        "--memcheck --heap-sample 4K true",
        "--memcheck -p 1",
        "--heap-sample 0 true",
        "--heap-sample 2G true",
        "--heap-sample 1e3 true",
        "--heap --trace-buffer 1M true",
        "--trace-buffer 1K true",
        "--flight-recorder 1 true",
        "--trace 'a;b' true",
        "--trace ! true",
        "--heap --filter a true",
        "--cpu --only a true",
        "--heap -F 99 true",
        "-F 0 true",
        "-F many true",
        "--trace-level loud true",
        "--sample-buffer 1K true",
        "--heap --sample-buffer 1M true",
        "-F 10000000 true",
        "--duration -1 true",
        "--duration 1.2.3 true",
        "--duration 5M true",
        "--spool 1M true",
        "--to host true",
        "--to ::1:9 true",
        "--to host:0 true",
        "--to host:65536 true",
        "--to host:9 --spool 1K true",
    ],
)
def test_it_refuses_what_record_refuses_in_the_same_words(lab, line):
    with pytest.raises(LaunchError) as refusal:
        plan_of_record(shlex.split(line)).collector_arguments()
    done = lab.run(COLLECT, "--print-plan", *shlex.split(line))
    assert done.returncode == 125 and done.stderr == f"forktail: {refusal.value}\n"


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("nothing-like-it", 127, "nothing-like-it: command not found"),
        ("/etc/passwd", 126, "/etc/passwd: cannot be run: Permission denied"),
        ("-o . true", 125, ". already exists, and forktail never overwrites"),
        ("-o no/such true", 125, "cannot create no/such"),
        ("--hea true", 125, "there is no option --hea"),
        ("-z true", 125, "there is no option -z"),
        ("--heap=1 true", 125, "--heap takes no value"),
        ("--duration", 125, "--duration needs a value"),
        ("--trace kernel:sched:* true", 125, "needs Python"),
    ],
)
def test_bad_input_leaves_nothing(lab, line, status, words):
    done = lab.run(COLLECT, *line.split())
    assert done.returncode == status and words in done.stderr
    assert not list(lab.folder.iterdir())


def test_a_recording_is_carried_to_the_workstation(lab, device):
    (root := lab.folder / "root").mkdir()
    program = shutil.copy(device(), lab.folder)
    done = lab.run(*named(lab, "board"), COLLECT, program, input="leak\ntick 100\n")
    (path,) = lab.folder.glob("forktail-device-2*")
    assert (done.returncode, done.stdout) == (0, "ok\nok\n") and path.name in done.stderr
    shutil.move(program, root)
    assert "missing" in gap_codes(path)
    assert "lose_block" in lab.forktail("report", path, "--sysroot", root).stdout
    assert_whole(path, 100)


def test_the_agent_is_the_one_beside_it(lab):
    (kit := lab.folder / "a private: kit").mkdir(0o700)
    (lab.folder / "link").symlink_to(shutil.copy(COLLECT, kit))
    done = lab.run("./link", "true")
    assert done.returncode == 125 and "keep the kit's two files in one folder" in done.stderr
    assert lab.run("./link", "--cpu", "true").returncode == 0
    shutil.copy(native_file(AGENT), kit)
    done = lab.run("./link", "-q", "-o", "r%%-%p", "sh", "-c", "exit 0")
    (path,) = lab.folder.glob("r%-[0-9]*")
    assert (done.returncode, done.stderr) == (0, "") and forktail.open(path).heap()


@pytest.mark.parametrize("other", ["-m32", "musl-gcc"])
def test_a_child_of_another_abi_runs_unchanged(lab, build, device, other):
    flags, compiler = ([other], "cc") if other.startswith("-") else ([], other)
    build.need(*flags, compiler=compiler)
    script = f"echo leak | {device(*flags, compiler=compiler)}; echo leak | {device()}"
    done = lab.run(COLLECT, "-q", "--heap", "-o", "r", "sh", "-c", script)
    assert (done.stdout, done.stderr) == ("ok\nok\n", "")
    recording = forktail.open(lab.folder / "r")
    assert [leak.bytes for leak in recording.leaks(kinds=["lost"])].count(1234) == 1
    assert any(gap.what == "heap" for gap in recording.gaps())


def test_the_kernels_buffers_can_be_made_small(root_lab):
    flags = ["-q", "--cpu", "-o", "r", "--sample-buffer", "600K"]
    maps = root_lab.run(COLLECT, *flags, "sh", "-c", "cat /proc/$PPID/maps").stdout
    rings = re.findall(r"^(\w+)-(\w+) .*perf_event", maps, re.M)
    if not rings:
        pytest.skip("this machine denies perf events")
    largest = max(int(end, 16) - int(start, 16) for start, end in rings)
    assert largest == (512 << 10) + os.sysconf("SC_PAGESIZE")


def test_it_streams_to_a_relay(lab, device):
    relay = Relay(lab)
    try:
        done = lab.run(COLLECT, "--to", relay.address, "-o", "r", device(), input="tick 1000\n")
    finally:
        relay.stop()
    assert "has the recording as" in done.stderr and not (lab.folder / "r").exists()
    assert_whole(next(relay.folder.glob("*/r")), 1000)


@pytest.fixture
def start(lab):
    started = []

    def start_collector(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        argv = lab.argv(COLLECT, "-o", "r", *arguments)
        started.append(subprocess.Popen(argv, process_group=0, **lab.options(**pipes)))
        return started[-1]

    yield start_collector
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(start, send):
    process = start("--heap", "sh", "-c", "trap 'echo got' TERM; echo $$; until read x; do :; done")
    process.stdout.readline()
    send(process.pid, signal.SIGTERM)
    assert process.stdout.readline() == "got\n"
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.2)
    assert process.communicate("\n")[0] == "" and process.returncode == 0


def test_it_stops_and_goes_on_with_the_command(start):
    process = start("--heap", "sh", "-c", "kill -STOP $$; exit 4")
    wait_until(lambda: state(process.pid) == "T")
    os.killpg(process.pid, signal.SIGCONT)
    assert process.wait() == 4


def test_the_status_outlives_a_collector_that_is_killed(start):
    process = start("--heap", "sh", "-c", "echo ready; read line; exit 5")
    process.stdout.readline()
    os.kill(children(process.pid)[0], signal.SIGKILL)
    assert "the collector was killed" in process.stderr.readline()
    process.communicate("\n")
    assert process.returncode == 5


def test_in_the_background_the_command_keeps_the_pid(lab, start):
    process = start("--background", "--heap", "sh", "-c", "echo $$")
    stdout, stderr = process.communicate()
    assert int(stdout) == process.pid and "recorded r;" in stderr
    assert forktail.open(lab.folder / "r").ended_by == "ended"


def test_ctrl_c_ends_an_attach(lab, start):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as target:
        process = start("-p", target.pid)
        wait_until((lab.folder / "r" / "control").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0 and target.poll() is None
    assert forktail.open(lab.folder / "r").ended_by == "signal"
