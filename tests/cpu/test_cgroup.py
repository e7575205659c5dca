"""--cgroup, on a group that holds only the test's own children."""

import os
from pathlib import Path

import pytest
from cpu.tools import FAST, MS, interrupt, is_sampled, qualities, time_of, under
from support.lab import need


def enter(group, target):
    (group / "cgroup.procs").write_text(str(target.pid))
    return target


def test_members_newcomers_and_nobody_else(root_lab, group, stage, script):
    member, newcomer, outsider = (
        stage.start(root_lab, *script(f"name {name} spin 50 await {steps} await")).ready()
        for name, steps in (
            ("member", "fork [ exec [ SELF name child spin 50 ] ] spin 50 join"),
            ("newcomer", "spin 50"),
            ("outsider", "spin 50"),
        )
    )
    enter(group, member)
    live = stage.recorder(root_lab, "-q", *FAST, "--cgroup", group)
    for target in (member, enter(group, newcomer), outsider):
        target.go().ready()
    run = interrupt(live)

    names = [each.name for each in run.recording.tree()]
    assert sorted(names) == ["child", "member", "member", "newcomer"]
    for name in ("member", "child", "newcomer"):
        spins = under(run.recording.hotspots(name), "spin", "main")
        assert is_sampled(spins, 50) and qualities(spins) == {"complete"}, name
    assert time_of(run.recording.remainders()) < 40 * MS
    assert (run.recording.target, run.gap_codes()) == (str(group), [])


@pytest.mark.parametrize("early", [True, False], ids=["running", "started-later"])
def test_a_binary_that_only_its_container_has(root_lab, group, stage, build, early):
    need("unshare", "mount", "chroot")
    if root_lab.run("unshare", "-m", "true").returncode:
        pytest.skip("cannot make a mount namespace")
    build.need("-static")
    inside = build("cpu/shapes.c", "-static")
    (root_lab.folder / "root").mkdir()
    steps = f"""
        mount -t tmpfs none root && cp {inside} root/app && echo ready && read line &&
        exec chroot root /app 50 await_input leaf await_input
    """
    unshare = ["unshare", "--mount", "--propagation", "private", "--pid", "--fork"]
    entry = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
    target = stage.start(root_lab, *entry, *unshare, "sh", "-c", steps).ready()

    def start_app():
        print(file=target.process.stdin, flush=True)
        target.ready()

    if early:
        start_app()
    live = stage.recorder(root_lab, "-q", *FAST, "--cgroup", group)
    if not early:
        start_app()
    target.go().ready()
    run = interrupt(live)

    (app,) = run.recording.tree("app")
    leaves = under(run.recording.hotspots(app.id), "leaf", "main")
    assert is_sampled(leaves, 50) and qualities(leaves) == {"complete"}
    assert (app.ns_pid, run.gap_codes()) == (1, []) and not os.listdir(root_lab.folder / "root")


def test_an_ordinary_user_gets_the_members_and_is_told_so(user_lab, group, stage, script):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("every user may watch a cgroup here")
    member = enter(group, stage.start(user_lab, *script("await spin 50")).ready())
    live = stage.recorder(user_lab, "-q", *FAST, "--cgroup", group)
    member.go()
    run = live.finish()
    assert is_sampled(under(run.recording.hotspots(), "spin", "main"), 50)
    assert run.gap_codes() == ["cgroup-members"]
