"""Builds, test runners, shells and interpreters."""

import sys
from collections import Counter

import pytest
from support.lab import need
from support.stacks import complete_share

pytestmark = pytest.mark.slow

MAKEFILE = """
app: main.o one.o two.o three.o
\t$(CC) -o $@ $^
"""

CTEST_FILE = """
add_test(clean "{clean}" clean)
add_test(leaky "{leaky}" one)
add_test(scripted sh -c "{clean} clean")
"""

POOL = """
import ctypes, multiprocessing, sys

def leak(size):
    ctypes.CDLL(None).malloc(size)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    workers = [context.Process(target=leak, args=[size]) for size in (100001, 100002)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
"""

NODE = """
const kept = [];
for (let i = 0; i < 20000; i++) kept.push(Buffer.allocUnsafeSlow(200), JSON.stringify({ i }));
console.log(require("child_process").execSync("echo " + kept.length).toString().trim());
"""


def programs(recording):
    return Counter(process.name for process in recording.tree() if process.origin == "exec")


def test_parallel_make(lab):
    need("make", "gcc")
    (lab.folder / "Makefile").write_text(MAKEFILE)
    (lab.folder / "main.c").write_text("int one(void); int main(void) { return one(); }\n")
    for name in ("one", "two", "three"):
        (lab.folder / f"{name}.c").write_text(f"int {name}(void) {{ return 7; }}\n")

    run = lab.record("make", "-j2", "CC=gcc", env={"MAKEFLAGS": ""})

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert lab.run("./app").returncode == 7
    found = programs(run.recording)
    assert (found["make"], found["gcc"], found["cc1"], found["as"], found["ld"]) == (1, 5, 4, 4, 1)
    assert complete_share(run.recording) >= 0.999


def test_ctest_gated_on_its_own_tests(lab, build):
    need("ctest")
    clean, leaky = (build("commands/leaks.c", name=f"test_{name}") for name in ("clean", "leaky"))
    (lab.folder / "CTestTestfile.cmake").write_text(CTEST_FILE.format(clean=clean, leaky=leaky))
    gate = ["--fail-on-leak", "--only", "test_*"]

    failing = lab.record("ctest", "-j2", flags=gate)
    assert failing.status == 23
    assert "test_leaky one" in failing.stderr
    judged = [p.name for p in failing.recording.tree() if p.heap == "recorded"]
    assert sorted(judged) == ["test_clean", "test_clean", "test_leaky"]
    assert failing.sizes() == {1001: 1}
    assert complete_share(failing.recording) >= 0.999

    assert lab.record("ctest", "-j2", "-E", "leaky", flags=gate).status == 0


def test_bash_pipeline(lab):
    need("bash")
    run = lab.record("bash", "-c", "seq 5000 | sort -r | grep 99 | wc -l")

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "95\n", "", [])
    assert programs(run.recording) == dict.fromkeys(["bash", "seq", "sort", "grep", "wc"], 1)
    assert complete_share(run.recording) >= 0.999


def test_python_multiprocessing(lab):
    (lab.folder / "pool.py").write_text(POOL)
    for method in ("fork", "spawn", "forkserver"):
        run = lab.record(sys.executable, "pool.py", method)

        assert (run.status, run.gap_codes()) == (0, []), method
        planted = [leak for leak in run.leaks("lost") if leak.bytes > 100000]
        assert [leak.bytes for leak in planted] == [100002, 100001], method
        assert len({leak.process for leak in planted} - {"p1"}) == 2
        assert complete_share(run.recording) >= 0.999


def test_node(lab):
    need("node")
    run = lab.record("node", "-e", NODE)

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (
        0,
        "40000\n",
        "",
        ["no-jit-names"],
    )
    assert programs(run.recording) == {"node": 1, "sh": 1}
    assert run.recording.usage("p1")[0].allocations > 20000
    assert complete_share(run.recording) >= 0.999
