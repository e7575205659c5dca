"""Another user's process, with its own mounts, pids and network, a read-only root and a filter."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from attach.tools import descriptors
from heap.tallies import SHARED, clean
from processes.tools import children
from support.lab import wait_until
from tracing.recorder import values

import forktail


def make_root(folder, program, plugin):
    """Nothing in it is at a path of this machine but the loader, and that is an absolute link."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for name in ("proc", "app/lib", "app/versions"):
        (folder / name).mkdir(parents=True)
    shutil.copy(program, folder / "app/service")
    shutil.copy(plugin, folder / "app/versions/plugin.so.1")
    (folder / "app/plugin.so").symlink_to("/app/versions/plugin.so.1")
    for path in map(Path, re.findall(r"(/\S+) \(0x", listing)):
        shutil.copy(path, folder / "app/lib")
        if path.name.startswith("ld-"):
            (folder / path.parent.relative_to("/")).mkdir(parents=True)
            (folder / path.relative_to("/")).symlink_to(f"/app/lib/{path.name}")
    return folder


@pytest.fixture
def contained(root_lab, build, start, program):
    sizes = ("-DNAME=from_plugin", "-DSIZE=1002", "-DFRAME=8")
    plugin = build("heap/plugin.c", *SHARED, *sizes, name="plugin.so")
    root = make_root(root_lab.folder / "root", program, plugin)
    command = [build("attach/sandbox.c"), "container", root, "/app/service"]
    service = start(root_lab, *command, env={"LD_LIBRARY_PATH": "/app/lib"})
    assert service.own_pid == 1
    return service, children(service.pid)[0], root


def test_root_attaches_and_gets_symbols(root_lab, attach, contained):
    service, pid, root = contained
    before = descriptors(pid)
    service.tell("idlers 2", "tick")
    recorder = attach(root_lab, pid, "-q", "--heap", "--trace", "app:*", "--cpu")
    service.tell("leak 1001", "plugin /app/plugin.so", "tick")
    service.ask("fork")
    service.tell("leak 5003")  # too large for the place of the plugin's link map, which dangles
    run = recorder.stop()
    assert service.ask("quit") == "ok"
    service.tell("children", "unhooked")
    assert descriptors(pid) == before and service.finish() == (0, "", "")
    shutil.rmtree(root)

    assert (run.status, run.stderr) == (0, "")
    assert [gap for gap in run.recording.gaps() if gap.what != "cpu"] == []
    leaks = {leak.bytes: leak for leak in run.leaks("lost")}
    assert {size: leak.stack[0].function for size, leak in leaks.items()} == {
        1001: "lose",
        1002: "from_plugin",
        5003: "lose",
    }
    assert all(leak.complete and leak.stack[0].line for leak in leaks.values())
    assert (run.recording.tree()[0].ns_pid, values(run, "app:tick")) == (1, [1])


def test_a_program_that_is_started_there_later_is_entered_too(root_lab, attach, contained):
    service, pid, _ = contained
    recorder = attach(root_lab, pid)
    service.ask("spawn-server")
    wait_until(lambda: len(forktail.open(recorder.path).usage()) == 2)
    service.tell("leak 1001")

    assert clean(recorder.stop(), "late-entry").sizes() == {1001: 1}
