"""CPU samples of real programs, as their distribution built them."""

import subprocess
from pathlib import Path

import pytest
from cpu.tools import MS, complete_share, functions, record, time_of
from support.lab import FORKTAIL, PROGRAMS, need, wait_until
from support.servers import free_port, is_listening

import forktail

pytestmark = pytest.mark.slow

SOURCE = """
#include <map>
#include <string>
#include <vector>
int {name}(const std::vector<std::string> &words) {{
    std::map<std::string, int> counts;
    for (auto &word : words) counts[word]++;
    return counts.size();
}}
"""


def test_parallel_make_through_a_shell(any_lab):
    need("make", "g++")
    names = [f"part{number}" for number in range(6)]
    for name in names:
        (any_lab.folder / f"{name}.cpp").write_text(SOURCE.format(name=name))
    (any_lab.folder / "Makefile").write_text(f"all: {'.o '.join(names)}.o\nCXXFLAGS = -O2\n")
    run = record(any_lab, "sh", "-c", "make -j2; true", flags=(), env={"MAKEFLAGS": ""})

    hotspots = run.recording.hotspots()
    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert len({each.process for each in run.recording.hotspots("cc1plus")}) == 6
    assert complete_share(hotspots) >= 0.99


def test_redis_through_a_shell(any_lab):
    need("redis-server", "redis-benchmark", "redis-cli")
    port, path = free_port(), any_lab.new_path()
    address = ["-h", "127.0.0.1", "-p", port]
    server = f"redis-server --bind 127.0.0.1 --port {port} --save ''; true"
    argv = any_lab.argv(FORKTAIL, "record", "--cpu", "-q", "-o", path, "--", "sh", "-c", server)
    with subprocess.Popen(argv, **any_lab.options(stdout=subprocess.DEVNULL)) as recorder:
        wait_until(lambda: is_listening(port))
        try:
            load = ["-n", 300000, "-P", 32, "-r", 100000, "-t", "set,get,lpush,zadd"]
            assert any_lab.run("redis-benchmark", *address, *load).returncode == 0
        finally:
            any_lab.run("redis-cli", *address, "shutdown", "nosave")

    hotspots = forktail.open(path).hotspots("redis-server")
    assert recorder.returncode == 0 and sum(each.samples for each in hotspots) > 200
    assert complete_share(hotspots) >= 0.99
    assert time_of(h for h in hotspots if "processCommand" in functions(h)) > time_of(hotspots) / 4


def test_a_jvm_with_200_threads(any_lab):
    need("java", "javac")
    subprocess.run(["javac", "-d", any_lab.folder, PROGRAMS / "cpu/Crowd.java"], check=True)
    flags = [
        "-XX:+PreserveFramePointer",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+DumpPerfMapAtExit",
    ]
    run = record(any_lab, "java", *flags, "-XX:-UsePerfData", "-cp", ".", "Crowd", flags=())
    Path(f"/tmp/perf-{run.recording.tree()[0].pid}.map").unlink()

    hotspots = run.recording.hotspots()
    crowd = run.recording.hotspots(thread="crowd-*")
    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert {each.thread_name for each in crowd} == {f"crowd-{number}" for number in range(200)}
    named = [h for h in crowd if any("Crowd." in (name or "") for name in functions(h))]
    assert time_of(crowd) > 0.9 * 200 * 20 * MS and time_of(named) > 0.8 * time_of(crowd)
    assert complete_share(crowd) >= 0.99 and complete_share(hotspots) >= 0.98
