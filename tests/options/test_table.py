"""The table of record's options, held against each of the front ends and the collector."""

import inspect
import os
import re
import shlex
import sys

import pytest
from devices.test_collect import COLLECT, comparable, plan_of_collect, plan_of_record
from support.lab import FORKTAIL

import forktail
from forktail.capture import kinds
from forktail.capture.options import TABLE
from forktail.capture.plan import Plan

# Values of each kind, with the awkward ones. An entry of a new kind fails until it has some here.
SAMPLES = {
    kinds.Switch: [True],
    kinds.OnByDefault: [False],
    kinds.Part: [True, False],
    kinds.Count: [1, "99"],
    kinds.Size: [128 << 10, "1.5M"],
    kinds.Time: [0, 1e-5, "500ms", 1e17],
    kinds.Limit: ["5m", "5M", "1.5d", "2gb"],
    kinds.Text: ["-a b=é"],
    kinds.Texts: ["a*", ["-x", "nginx: worker", "p12"]],
    kinds.Globs: [["a:*", "b"]],
    kinds.Filters: ["-a", ['a:* if b == "é; *"', "c"]],
    kinds.Tracepoints: [False, "a:*", ["!a:b", "c"]],
    kinds.Level: kinds.Level.choices,
    kinds.Pids: [os.getpid(), [os.getpid(), os.getppid()]],
    kinds.Relay: ["9", "[::1]:9"],
}
NEEDS = {"to": {"to": "9"}, "is_sent": {"to": "9"}, "rotate": {"rotate": 1}}
TARGETS = ("pids", "cgroup", "machine")
EMITTED = [name for name, option in TABLE.items() if option.route != "kept"]


def plans_with(name, folder):
    option = TABLE[name]
    values = SAMPLES[type(option)]
    if name == "rotate":
        values = values[2:]
    if name == "cgroup":
        (folder / "cgroup.procs").write_text(f"{os.getppid()}\n")
        values = [folder]
    others = NEEDS.get(option.needs and option.needs.attribute, {})
    command = [] if name in TARGETS else ["true"]
    return [Plan(command, **others, **{name: value}) for value in values]


@pytest.mark.parametrize("name", EMITTED)
def test_a_device_plans_each_option_as_this_machine_does(lab, name):
    """--print-plan records nothing."""
    for plan in plans_with(name, lab.folder):
        there = plan_of_collect(lab, *plan.device_arguments(), "--", *plan.command)
        here = comparable(plan.collector_arguments()[1:])
        if "--trace=*" in plan.device_arguments():  # which a device is told in so many words
            here.remove(("--rules-by-default", ""))
        assert there == here


@pytest.mark.parametrize("name", EMITTED)
def test_the_collector_here_knows_each_option(lab, name):
    """Without --output it stops after reading them all. getopt would name one that it lacks."""
    for plan in plans_with(name, lab.folder):
        done = lab.run(*plan.collector_arguments(), "--report-fd=1", "--", *plan.command)
        assert "do not fit together" in done.stdout and done.stderr == ""


def test_the_collector_here_names_an_option_that_it_lacks(lab):
    assert "--novel" in lab.run(COLLECT, "--novel", "--report-fd=1").stderr


@pytest.mark.parametrize("name", [name for name in EMITTED if TABLE[name].help])
def test_the_command_line_reads_back_what_a_device_is_told(lab, name):
    for plan in plans_with(name, lab.folder):
        arguments = plan.device_arguments()
        assert plan_of_record([*arguments, "--", *plan.command]).device_arguments() == arguments


@pytest.mark.parametrize(
    ("line", "keywords"),
    [
        ("--duration soon", {"duration": "soon"}),
        ("--wait-timeout -1", {"wait_timeout": -1}),
        ("--heap-sample 0", {"heap_sample": 0}),
        ("--trace-buffer -5", {"trace_buffer": -5}),
        ("--flight-recorder 1K", {"flight_recorder": 1024}),
        ("--rotate 0", {"rotate": 0}),
        ("--keep 1G", {"keep": "1G"}),
        ("--rotate 1 --keep 5", {"rotate": 1, "keep": "5"}),
        ("--rotate 1 --keep 5K", {"rotate": 1, "keep": "5K"}),
        ("--rotate 1 --keep week", {"rotate": 1, "keep": "week"}),
        ("-F 1.5", {"frequency": 1.5}),
        ("-p 0", {"pids": 0}),
        ("-p 1", {"pids": [1]}),
        ("--trace 'a;b'", {"trace": "a;b"}),
        ("--trace-level loud", {"trace_level": "loud"}),
        ("--heap --trace-stacks a", {"heap": True, "trace_stacks": "a"}),
        ("--cpu --skip a", {"cpu": True, "skip": "a"}),
        ("--heap -F 9", {"heap": True, "frequency": 9}),
    ],
)
def test_a_mistake_has_one_message_everywhere(lab, monkeypatch, line, keywords):
    monkeypatch.chdir(lab.folder)
    messages = set()
    for there in ({}, {"ssh": "board", "ssh_command": "false"}):
        with pytest.raises(forktail.LaunchError) as refusal:
            forktail.record("true", **keywords, **there)
        messages.add((refusal.value.status, f"forktail: {refusal.value}\n"))
    here = [FORKTAIL, "record"]
    for front in (here, [*here, "--ssh=board", "--ssh-command=false"], [COLLECT]):
        done = lab.run(*front, *shlex.split(line), "true")
        messages.add((done.returncode, done.stderr))
    assert [status for status, _ in messages] == [125], messages
    assert not list(lab.folder.iterdir())


@pytest.mark.parametrize(
    ("line", "keywords", "message"),
    [
        ("--ssh-command ssh", {"ssh_command": "ssh"}, "--ssh-command needs --ssh"),
        ("--usdt-binary no", {"usdt_binaries": "no"}, "--usdt-binary: there is no file no"),
    ],
)
def test_so_has_one_with_an_option_that_no_device_takes(lab, line, keywords, message):
    with pytest.raises(forktail.LaunchError, match=f"^{message}$"):
        forktail.record("true", output=lab.new_path(), **keywords)
    done = lab.forktail("record", *line.split(), "true")
    assert (done.returncode, done.stderr) == (125, f"forktail: {message}\n")


def test_python_takes_the_documented_keywords_with_their_defaults():
    defaults = dict.fromkeys(
        """cgroup heap heap_sample cpu trace trace_level trace_buffer flight_recorder frequency
        sample_buffer output duration wait_timeout sysroot ssh ssh_command cwd env stdin stdout
        stderr""".split()  # noqa: SIM905
    )
    lists = ("command", "pids", "trace_stacks", "usdt_binaries", "only", "skip", "debug_dirs")
    defaults |= dict.fromkeys(lists, ())
    defaults |= {"machine": False, "off_cpu": False, "follow_fork": True, "follow_exec": True}
    parameters = inspect.signature(forktail.record).parameters
    assert {name: parameters[name].default for name in defaults} == defaults
    with pytest.raises(TypeError, match="unexpected keyword argument 'background'"):
        forktail.record("true", background=True)


def test_python_takes_sizes_and_times_as_text(lab):
    recording = forktail.record(
        ["sleep", "0.5"], heap_sample="4K", duration="20ms", output=lab.new_path()
    )
    assert (recording.heap_sample_bytes, recording.ended_by) == (4096, "duration")
    assert recording.status == 0


def test_the_help_says_what_a_selector_is(lab):
    text = " ".join(lab.forktail("record", "--help").stdout.split())
    only, skip = re.search(r"--only SELECTOR (.*) --skip SELECTOR (.*?) --follow", text).groups()
    assert "glob" in only and "descendants" in only and "as for --only" in skip


def test_nothing_heavy_is_loaded_before_the_command_starts(lab):
    done = lab.run(sys.executable, "-X", "importtime", FORKTAIL, "record", "no-such-command")
    loaded = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert done.returncode == 127 and "forktail.recorder" in loaded
    assert not loaded & {"asyncio", "numpy", "forktail.recording", "forktail.remote"}
