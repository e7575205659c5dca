"""However a process ends, what it held is known."""

from processes.tools import ending, owners


def test_ends_through_libc_are_scanned(any_lab, steps, witness):
    ways = ["exit", "_exit", "quick_exit", "exit_group"]
    script = " ".join(
        f"fork [ leak 10{n} hold 20{n} end {way} {n + 1} ]" for n, way in enumerate(ways)
    )
    run = any_lab.record(*steps(script), env=witness)

    ends = {size: ending(process) for size, process in owners(run, "lost").items()}
    assert ends == {100: "code 1", 101: "code 2", 102: "code 3", 103: "code 4"}
    assert sorted(owners(run, "reachable")) == [200, 201, 202, 203]
    assert run.gap_codes() == []


def test_only_sigkill_leaves_unfreed_bytes_and_a_gap(any_lab, steps, witness):
    script = " ".join(f"fork [ leak {100 + n} hold 7 release end signal {n} ]" for n in (9, 11, 15))
    run = any_lab.record(*steps(script), env=witness)

    unfreed, lost = owners(run, "unfreed"), owners(run, "lost")
    assert {size: ending(process) for size, process in unfreed.items()} == {109: "signal 9"}
    ends = {size: ending(process) for size, process in lost.items()}
    assert ends == {111: "signal 11", 115: "signal 15"}
    gaps = [(gap.process, gap.code, gap.count) for gap in run.recording.gaps() if gap.process]
    assert gaps == [(unfreed[109].id, "killed", 1)]


def test_orphans_keep_their_parent_and_their_end(lab, steps, witness):
    script = "fork [ detach [ await go leak 101 end exit 3 ] "
    script += "detach [ await go leak 102 end signal 9 ] "
    script += "detach [ await go exec execv leak 103 end _exit 4 ] ] create go"
    run = lab.record(*steps(script), env=witness)

    found = owners(run, "lost", "unfreed")
    ends = {size: ending(process) for size, process in found.items()}
    assert ends == {101: "code 3", 102: "signal 9", 103: "code 4"}
    forks = [found[101], found[102], run.recording.process(found[103].parent)]
    assert [process.parent for process in forks] == ["p2"] * 3
    assert (len(run.recording.tree()), run.gap_codes()) == (6, ["killed"])
