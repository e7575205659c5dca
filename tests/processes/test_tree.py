"""Who started whom, with which arguments and under which names."""

import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest
from processes.tools import ending, outline, owners
from support.lab import need, wait_until

import forktail


def test_arguments_parents_and_times(lab, steps, program, witness):
    before = time.time_ns()
    run = lab.record(*steps("fork [ spawn [ end exit 5 ] end signal 15 ] exec execv"), env=witness)

    assert outline(run) == [
        "steps exec",
        " steps signal 15",
        "  steps exec",
        "   steps code 5",
        " steps code 0",
    ]
    tree = run.recording.tree()
    assert tree[3].argv == (str(program), "end", "exit", "5")
    assert tree[0].argv == tree[1].argv == run.recording.command
    for process in tree:
        assert (process.exe, process.ns_pid) == (str(program), process.pid)
        assert before < process.start_ns <= process.end_ns < time.time_ns()


def test_odd_arguments_are_kept_whole(lab, witness):
    arguments = ["", "two words", "new\nline", "ünï", "x" * 5000]
    run = lab.record("sh", "-c", '/bin/true "$@"; :', "sh", *arguments, env=witness)

    assert [list(p.argv[1:]) for p in run.recording.tree("true")] == [arguments]


def test_every_name_is_kept(lab, steps, witness):
    script = "prctl first fork [ setname second prctl third ] fork [ ] prctl last"
    run = lab.record(*steps(script), env=witness)

    names = [process.names for process in run.recording.tree()]
    assert names == [("steps", "first", "last"), ("first", "second", "third"), ("first",)]


def test_an_overwritten_argv0_is_a_name(lab, launch, program):
    live = launch(program, "title", "steps: worker", "say", "ready", "await", "go")
    live.line()
    wait_until(lambda: "steps: worker" in [p.name for p in forktail.open(live.path).tree()])
    (lab.folder / "go").touch()

    (process,) = live.finish().recording.tree()
    assert (process.names, process.argv[0]) == (("steps", "steps: worker"), str(program))


def test_a_script_has_its_own_name(lab, witness):
    script = lab.folder / "a-script-with-a-long-name.sh"
    script.write_text("#!/bin/sh\nexit 3\n")
    script.chmod(0o755)
    run = lab.record("sh", "-c", f"{script} one; :", env=witness)

    assert outline(run) == ["sh code 0", " sh exec", f"  {script.name} code 3"]
    assert run.recording.tree()[2].argv == ("/bin/sh", str(script), "one")


def test_the_scans_helper_is_not_in_the_tree(lab, steps, witness):
    run = lab.record(*steps("fork [ thread leak 101 ] thread leak 102 exec execv"), env=witness)

    assert outline(run) == ["steps exec", " steps code 0", " steps code 0"]
    assert (sorted(owners(run, "lost")), run.gap_codes()) == ([101, 102], [])


def test_hundreds_of_short_processes(lab, steps, witness):
    ways = ["fork", "spawn", "vfork"]
    batches = [
        " ".join(f"{ways[n % 3]} [ leak {n} ] fork [ ]" for n in range(first, first + 100))
        for first in (1000, 1100, 1200)
    ]
    run = lab.record(*steps(" ".join(f"detach [ {batch} ]" for batch in batches)), env=witness)

    assert (sorted(owners(run)), run.gap_codes()) == (list(range(1000, 1300)), [])
    assert Counter(map(ending, run.recording.tree())) == {"code 0": 604, "exec": 200}


@pytest.mark.parametrize(
    ("replace", "first", "gaps"),
    [("rm a; cp {} a", "leak", []), ("cp {} a", None, ["mismatch"])],
    ids=["as-a-linker-does", "in-place"],
)
def test_a_binary_that_is_rebuilt_and_deleted(lab, build, program, replace, first, gaps):
    rebuilt = build("processes/steps.c", "-Wno-unused-result", "-Dleak=renamed")
    shutil.copy(program, lab.folder / "a")
    run = lab.record("sh", "-c", f"./a leak 101; {replace.format(rebuilt)}; ./a leak 102; rm a")

    functions = {leak.bytes: leak.stack[0].function for leak in run.leaks(process="a")}
    assert (functions, run.gap_codes()) == ({101: first, 102: "renamed"}, gaps)


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_shells(lab, shell, witness):
    need(shell)
    script = "echo $(seq 3 | tac) | (cat; exit 4); (sleep 0 &) ; yes | head -1; wait; :"
    run = lab.record(shell, "-c", script, env=witness)

    assert (run.status, run.stdout, run.stderr) == (0, "3 2 1\ny\n", "")
    tree = run.recording.tree()
    programs = {process.name: ending(process) for process in tree if process.name != shell}
    well = dict.fromkeys(["seq", "tac", "cat", "sleep", "head"], "code 0")
    assert programs == well | {"yes": "signal 13"}
    assert [process.id for process in tree if not process.parent] == ["p1"]
    assert all(process.end for process in tree)
    assert run.gap_codes() == []


def test_a_program_run_through_the_loader(lab, steps, witness):
    (loader,) = set(re.findall(r"/\S*/ld-\S*", Path("/proc/self/maps").read_text()))
    run = lab.record(loader, *steps("leak 101"), env=witness)

    assert (len(run.recording.tree()), run.sizes(), run.gap_codes()) == (1, {101: 1}, [])
