"""On x86-64, the aarch64 agent and collector run in a whole emulated machine."""

import os
import platform
import subprocess
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from support.lab import Lab, need

import forktail

CHECKOUT = Path(__file__).parents[2]
TARGET = "aarch64-linux-gnu"
LIBRARIES = Path("/usr", TARGET, "lib")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(platform.machine() == "aarch64", reason="the other tests run natively"),
]


def cross_build(folder):
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "clang",
        "CMAKE_C_COMPILER_TARGET": TARGET,
        "CMAKE_ASM_COMPILER_TARGET": TARGET,
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "CMAKE_MODULE_LINKER_FLAGS": "-fuse-ld=lld",
        "FORKTAIL_WERROR": "ON",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder, "-j2"], check=True)
    return [folder / "native/agent/forktail-agent.so", folder / "native/collector/forktail-collect"]


def cpio(files):
    """The kernel's "newc" archive; a file without content is a folder."""
    archive = b""
    for number, (name, content) in enumerate([*files.items(), ("TRAILER!!!", b"")]):
        mode = 0o100755 if content else 0o40755
        fields = [number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
        for part in (b"070701%s%s\0" % (b"%08x" * 13 % tuple(fields), name.encode()), content):
            archive += part + bytes(-len(part) % 4)
    return archive


@pytest.fixture(scope="module")
def guest(workshop, build):
    """Opens, by name, the recordings that its first process makes."""
    lab = Lab(Path(tempfile.mkdtemp(dir=workshop)), [], os.environ["XDG_CACHE_HOME"])
    need("qemu-system-aarch64", "cmake", "ld.lld")
    cross = [f"--target={TARGET}", "-fuse-ld=lld"]
    build.need(*cross, compiler="clang")
    if not (kernel := os.environ.get("ARM64_KERNEL")):
        pytest.skip("missing tool: an arm64 kernel image, named by ARM64_KERNEL")
    hardened = ["-O2", "-fomit-frame-pointer", "-mbranch-protection=standard"]
    subject = build("guest/subject.c", *cross, *hardened, compiler="clang")
    busy = build("guest/busy.c", *cross, *hardened, compiler="clang")
    traced = build("guest/traced.c", *cross, f"-I{CHECKOUT}/native/include", compiler="clang")
    programs = [build("guest/init.c", *cross, compiler="clang"), subject, busy, traced]
    files = {path.name: path.read_bytes() for path in programs + cross_build(lab.folder / "build")}
    files["lib"] = b""
    for name in ("libc.so.6", "ld-linux-aarch64.so.1"):
        files[f"lib/{name}"] = (LIBRARIES / name).read_bytes()
    (lab.folder / "initrd").write_bytes(cpio(files))

    machine = ["-M", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "2", "-m", "512"]
    boot = ["-kernel", kernel, "-initrd", "initrd", "-append", "quiet console=ttyAMA0 panic=-1"]
    alone = ["-nic", "none", "-nographic", "-no-reboot"]
    console = lab.run("qemu-system-aarch64", *machine, *boot, *alone, timeout=400).stdout
    assert console.count("finished") == 6, console[:2000]
    for _, name, content in (x.split() for x in console.splitlines() if x.startswith("FILE ")):
        (lab.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.folder / name).write_bytes(bytes.fromhex(content))
    folders = [subject.parent, busy.parent, traced.parent, LIBRARIES]
    return lambda name: forktail.open(lab.folder / "out" / name, debug_dirs=folders)


def own_frames(row):
    return tuple(frame.function for frame in row.stack if frame.module == "/busy")[:-1]


def test_stacks_and_verdicts(guest):
    recording = guest("heap")
    assert (recording.status, recording.gaps()) == (0, [])
    assert all(site.complete for site in recording.heap())
    lost = recording.leaks(kinds=["lost", "indirect"])
    ours = [(x.bytes, [f.function for f in x.stack if f.module == "/subject"][:-1]) for x in lost]
    assert ours == [
        (1005, ["lose", "main"]),
        (1003, ["lose", *["recurse"] * 301, "main"]),
        (1002, ["lose", "with_array", "main"]),
        (1002, ["lose", "with_array", "main"]),
        (1001, ["lose", "on_signal", "main"]),
    ]
    assert {1004, 2 * 65536} <= {leak.bytes for leak in recording.leaks(kinds=["reachable"])}


@pytest.mark.parametrize("name", ["cpu", "machine"])
def test_samples_by_the_cycle_counter(guest, name):
    recording = guest(name)
    assert recording.sampler.name == "cycles"
    times = Counter()
    for row in recording.hotspots("busy"):
        times[row.quality, own_frames(row)] += row.cpu_ns
    top = dict(times.most_common(3))
    assert set(top) == {
        ("complete", ("leaf", "spin", "main")),
        ("complete", ("leaf", "spin", "on_signal", "main")),
        ("inferred", ("leaf", "spin", *["recurse"] * 401, "main")),
    }
    assert all(0.15e9 < ns < 0.45e9 for ns in top.values())  # each spins for 0.3 s of CPU time


def test_the_whole_machine_has_the_idle_processes_too(guest):
    recording = guest("machine")
    assert recording.attached
    assert {("/init",), ("/busy", "block"), ("/busy",)} <= {p.argv for p in recording.tree()}
    assert recording.tree("kthreadd")
    assert any(row.stack[0].module == "[kernel]" for row in recording.hotspots())


def test_the_ptrace_sampler_breaks_off_no_wait(guest):
    recording = guest("ptrace")
    assert (recording.status, recording.sampler.name) == (0, "ptrace")
    ours = [row for row in recording.hotspots() if "mix" in own_frames(row)]
    assert sum(row.samples for row in ours) > 3
    assert {(row.quality, own_frames(row)) for row in ours} <= {
        ("complete", (*stub, "mix", "main")) for stub in ([], ["clock@plt"], ["epoll_wait@plt"])
    }


def test_a_blocked_thread(guest):
    (thread,) = guest("snapshot").threads()
    assert (thread.syscall, own_frames(thread)) == ("clock_nanosleep", ("block", "main"))


def test_tracepoints_by_the_generic_timer(guest):
    recording = guest("traced")
    epoch = forktail.open_trace(Path(recording.path, "trace")).env["forktail_epoch_ns"]
    for name in ("main", "thread"):
        events = [event for event in recording.events() if event.fields["name"] == name]
        assert [event.fields["i"] for event in events] == list(range(100))
        for event, following in pairwise(events):  # to within what an emulated clock allows
            assert event.fields["ns"] - 1e5 < event.time_ns - epoch < following.fields["ns"] + 1e5
        stack, complete = recording.event_stack(events[0].fields["forktail_stack"])
        assert (stack[0].function, complete) == ("fire", True)
