"""Runtimes that live on signals have no false error, and their true crashes are still found."""

import signal
import subprocess
import sys

import pytest
from support.lab import PROGRAMS, need

pytestmark = pytest.mark.slow

# A module with one page of memory, whose function `f` loads from the address that it is given.
WASM = "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b"
NODE = f"""
const module = new WebAssembly.Module(Buffer.from("{WASM}", "hex"));
const {{ f }} = new WebAssembly.Instance(module).exports;
let traps = 0;
for (let i = 0; i < 200; i++) try {{ f(1 << 20); }} catch {{ traps++; }}
console.log(traps);
"""


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtimes")

    def command(runtime):
        need({"java": "javac"}.get(runtime, runtime))
        if runtime == "node":
            return ["node", "-e", NODE]
        if runtime == "java":
            subprocess.run(["javac", "-d", folder, PROGRAMS / "errors/Faults.java"], check=True)
            return ["java", "-Xmx64m", "-cp", folder, "Faults"]
        subprocess.run(
            ["go", "build", "-o", folder / "go", PROGRAMS / "errors/faults.go"], check=True
        )
        return [folder / "go"]

    return command


@pytest.mark.parametrize(
    ("runtime", "said"), [("java", "200 1\n"), ("node", "200\n"), ("go", "200\n")]
)
def test_faults_that_a_runtime_handles(lab, commands, runtime, said):
    command = commands(runtime)
    for flags in ([], ["--memcheck"]):
        run = lab.record(*command, flags=["-q", *flags])
        assert (run.status, run.stdout, run.stderr) == (0, said, "")
        assert run.recording.errors() == [] and run.recording.usage()[0].allocations > 100


def test_pythons_fault_handler_speaks_first(lab):
    script = "import ctypes; ctypes.string_at(24)"
    run = lab.record(sys.executable, "-X", "faulthandler", "-c", script)

    [crash] = run.recording.errors()
    assert run.status == 128 + signal.SIGSEGV and "Fatal Python error" in run.stderr
    assert (crash.place, crash.address, crash.complete) == ("null", 24, True)


def test_rusts_stack_overflow(lab):
    need("rustc")
    built = lab.run("rustc", "-g", PROGRAMS / "errors/overflows.rs")
    assert built.returncode == 0, built.stderr
    run = lab.record(lab.folder / "overflows")

    [crash] = run.recording.errors()
    assert run.status == 128 + signal.SIGABRT and "has overflowed its stack" in run.stderr
    assert "overflows::recurse" in [frame.function for frame in crash.stack]
