"""Python frames in CPU samples."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from cpu.tools import FAST, PTRACE, Stage, functions, interrupt, qualities, record, share, under
from pythons.sampling import SCRIPT, UNREAD, catch_up, command, names, with_extension, within
from pythons.tools import SCRIPTS, line_of, python_calls
from support.lab import need, wait_until

import forktail


def _record_paused(lab, *words, pauses=1, **options):
    """The program waits until it has been read, however far behind the collector is."""
    with closing(Stage()) as stage:
        live, target = stage.launch(lab, *words, **options)
        for count in pauses if isinstance(pauses, tuple) else [pauses]:
            target.ready(count)
            catch_up(live)
            target.go(count)
        return live.finish()


def _check_sandwich(hotspots):
    expected = [
        ("left", line_of(SCRIPT, "left grinds")),
        ("alternate", line_of(SCRIPT, "calls left")),
        ("called_back", line_of(SCRIPT, "calls alternate")),
        ("sandwich", line_of(SCRIPT, "calls the extension")),
    ]
    grinding = under(hotspots, "grind")
    read = [each for each in grinding if UNREAD not in names(each)]
    assert share(read, grinding) > 0.9
    for each in read:
        assert python_calls(each.stack)[:4] == expected
    assert under(read, "grind", "left", "called_back", "call_back", "sandwich", "<module>") == read
    assert within(hotspots, "right")


def test_a_native_leaf_is_joined_to_the_line_that_called_it(lab, workshop, any_python):
    env = with_extension(any_python, workshop)
    run = record(lab, *command(any_python, "sandwich"), env=env)
    _check_sandwich(run.recording.hotspots())
    assert not run.gap_codes()


def test_the_ptrace_sampler_reads_frames_while_the_thread_is_stopped(lab, workshop, few_pythons):
    env = with_extension(few_pythons, workshop) | PTRACE
    run = record(lab, *command(few_pythons, "sandwich"), flags=("-F", 500), env=env)
    hotspots = run.recording.hotspots()
    _check_sandwich(hotspots)
    assert qualities(under(hotspots, "grind")) == {"complete"}


@pytest.mark.slow
def test_a_generator_that_yields_while_it_is_read_keeps_its_callers(lab, any_python):
    run = record(lab, *command(any_python, "flickering"))
    seen = {tuple(names(each)) for each in run.recording.hotspots()}
    assert any("flickering" in calls for calls in seen)
    assert ("flicker",) not in seen


def test_threads_generators_tasks_forks_and_execs(lab, few_pythons):
    run = _record_paused(lab, *command(few_pythons, "everywhere"), pauses=(2, 1))
    spinning = within(run.recording.hotspots(), "spin")
    places = {}
    for each in spinning:
        if UNREAD not in names(each):
            caller = names(each)[names(each).index("spin") + 1]
            places.setdefault(caller, set()).add((each.process, each.tid))
    assert set(places) == {"in_thread", "in_generator", "in_task", "in_fork", "in_exec"}
    assert places["in_generator"] == places["in_task"]
    assert len(set.union(*places.values())) == 4
    assert all(len(where) == 1 for where in places.values())


def test_code_whose_address_is_used_again_keeps_its_own_name(lab, workshop, few_pythons):
    run = record(lab, *command(few_pythons, "reuse"), env=with_extension(few_pythons, workshop))
    seen = set()
    for each in run.recording.hotspots():
        for frame in each.stack:
            if frame.kind == "python" and re.fullmatch(r"f\d+", frame.function):
                number = int(frame.function[1:])
                assert frame.file == f"file{number}"
                assert number % 2 or "grind" not in functions(each)
                seen.add(number)
    assert len(seen) > 2


def test_deep_recursion(lab, own_python):
    hotspots = _record_paused(lab, *command(own_python, "deep"), flags=("-F", 500))
    spinning = within(hotspots.recording.hotspots(), "spin")
    assert {names(each).count("descend") for each in spinning if UNREAD not in names(each)} == {
        10_001
    }


def _attach(lab, *words):
    with closing(Stage()) as stage:
        target = stage.start(lab, *words).ready()
        live = stage.attach(lab, target, *FAST)

        def has_frames():
            catch_up(live)
            return within(forktail.open(live.path).hotspots(), "right")

        wait_until(has_frames)
        rows = within(interrupt(live).recording.hotspots(), "right")
    assert ("right", "forever", "<module>") in {tuple(names(each)) for each in rows}


def test_an_attach(lab, own_python):
    _attach(lab, *command(own_python, "forever"))


@pytest.mark.slow
def test_another_pid_namespace(root_lab, own_python):
    need("unshare")
    _attach(root_lab, "unshare", "--pid", "--fork", "--kill-child", *command(own_python, "forever"))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["loaded", "linked"])
def test_an_embedded_interpreter(lab, own_python, way):
    config, host = own_python.config, lab.folder / "host"
    library = Path(config["LIBDIR"], config["INSTSONAME"])
    if library.suffix == ".a" or not library.exists():
        pytest.skip("this Python has no shared library")
    linking = ["-DLINKED", "-I", own_python.include, library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", SCRIPTS / "host.c", "-o", host, *linking * (way == "linked")], check=True)
    home = {"PYTHONHOME": config["prefix"]}
    run = _record_paused(lab, host, *command(library, "in_exec"), env=home)
    assert under(run.recording.hotspots(), "spin", "in_exec", "<module>", "main")


def test_an_unknown_version_keeps_its_native_stacks(lab, build):
    run = record(lab, build("python/impostor.c", "-rdynamic"))
    assert under(run.recording.hotspots(), "PyEval_EvalCode", "main")
    assert not any(map(names, run.recording.hotspots()))
    events = forktail.open_trace(run.path / "trace").events()
    told = {each.fields["problem"] for each in events if each.name.endswith("_interpreter")}
    assert told == {"unknown-version"}


def test_memory_that_may_not_be_read_is_a_gap(user_lab):
    if not os.access("/usr/bin/python3", os.X_OK):
        pytest.skip("missing tool: /usr/bin/python3")
    source = (SCRIPTS / SCRIPT).read_text()
    run = _record_paused(user_lab, "/usr/bin/python3", "-Sc", source, "hidden")
    assert {"python-denied", "ptrace-denied"} & set(run.gap_codes())
