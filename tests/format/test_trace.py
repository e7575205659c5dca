"""The recording is plain CTF, and damage to it stays local."""

import random
import shutil

import pytest
from support.readers import events_read_by

import forktail


@pytest.fixture
def run(lab, build):
    script = "for i in $(seq 60); do $0 all; done"
    return lab.record("sh", "-c", script, build("commands/leaks.c"), env={"SECRET": "hunter2"})


def facts(recording):
    """Not ids or stacks, which damage may take away without making anything untrue."""
    return {(recording.process(x.process).pid, x.kind, x.bytes) for x in recording.leaks()}


@pytest.mark.parametrize("reader", ["babeltrace", "babeltrace2"])
def test_babeltrace_reads_every_event(lab, run, reader):
    ours = events_read_by(lab, run, reader)
    assert "forktail:verdicts" in ours


def test_it_holds_no_environment(run):
    files = [path for path in run.path.rglob("*") if path.is_file()]
    assert len(files) > 3 and not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize("name", ["trace/metadata", "metadata.copy", "symbols"])
def test_any_one_side_file_may_be_damaged_or_lost(run, name):
    whole = run.recording.leaks()
    path = run.path / name
    path.write_bytes(path.read_bytes().replace(b"u64", b"u32")[:-9])
    assert forktail.open(run.path).leaks() == whole
    path.unlink()
    assert forktail.open(run.path).leaks() == whole


@pytest.mark.slow
def test_random_damage_invents_nothing_and_is_never_silent(lab, run):
    whole, chance = facts(run.recording), random.Random(1)
    survivors = []
    for attempt in range(60):
        copy = shutil.copytree(run.path, lab.folder / f"copy-{attempt}")
        path = copy / "trace" / chance.choice(["processes", "heap", "spare"])
        data = bytearray(path.read_bytes())
        at = chance.randrange(len(data) - 64)
        match chance.choice(["flip", "zero", "cut", "delete"]):
            case "flip":
                data[at] ^= 1 << chance.randrange(8)
            case "zero":
                data[at : at + 4096] = bytes(len(data[at : at + 4096]))
            case "cut":
                del data[at:]
            case "delete":
                data.clear()
        path.write_bytes(data)

        damaged = forktail.open(copy)
        found = {fact for fact in facts(damaged) if fact[1] != "unfreed"}
        assert found <= whole
        assert not forktail.check_leaks(damaged, kinds=[]).passed
        assert len(damaged.usage()) <= len(damaged.tree())
        survivors.append(len(found) / len(whole))
    assert sorted(survivors)[len(survivors) // 2] > 0.5


@pytest.mark.parametrize("command", ["report", "tree", "leaks", "heap"])
def test_damage_is_a_finding_and_the_rest_is_still_shown(lab, run, command):
    path = run.path / "trace/heap"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x10
    path.write_bytes(data)
    done = lab.forktail(command, run.path)
    assert (done.returncode, done.stderr) == (1, "")
    assert "damaged: trace/heap at byte" in done.stdout and "leaks all" in done.stdout


def test_arguments_that_are_cut_say_so(lab, build):
    build.need("-static")
    static = build("processes/burst.c", "-static", name="static")
    words = ["0", *["word"] * 20_000]
    script = '"$0" "$@"; /bin/true "$@"; :'
    run = lab.record("sh", "-c", script, static, *words)

    for name in ("static", "true"):
        *kept, _, mark = run.recording.tree(name)[0].argv[1:]
        assert (kept, mark) == (words[: len(kept)], "[truncated]") and len(kept) > 50
