"""The gate never passes what it was asked to check, and did not."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support.lab import Run, need

import forktail
from forktail.installation import COLLECTOR, native_file
from forktail.testing import Runner

GATE = ["-q", "--fail-on-leak"]
MISSPELT = ["--only", "sh", "--only", "edns"]
NO_PERF = {"FORKTAIL_NO_PERF": "1"}


@pytest.fixture(scope="session")
def build_leaky(build_local):
    """Its command line."""

    def built(*flags):
        build_local.need(*flags)
        return [build_local("verdicts/starts.c", "-lutil", *flags, name="leaky"), "leak"]

    return built


def test_a_selector_that_matches_nothing(lab):
    run = lab.record("sh", "-c", "true", flags=[*GATE, *MISSPELT])

    assert (run.status, run.gap_codes()) == (24, ["unmatched-selector"])
    assert "--only edns" in run.stderr and "--only sh" not in run.stderr
    assert not forktail.check_leaks(run.recording).passed
    assert forktail.check_leaks(run.recording, process="sh").passed
    read = lab.forktail("leaks", run.path, "--fail-on-leak")
    assert (read.returncode, "edns" in read.stdout, "Nothing lost" in read.stdout) == (
        1,
        True,
        False,
    )

    for format in ("sarif", "junit"):
        lab.forktail("export", run.path, "--format", format, "-o", format)
    (invocation,) = json.loads((lab.folder / "sarif").read_text())["runs"][0]["invocations"]
    assert "--only edns" in json.dumps(invocation)
    errors = ElementTree.parse(lab.folder / "junit").iter("error")
    assert ["edns" in ElementTree.tostring(each, "unicode") for each in errors] == [True]


def test_the_fixture(tmp_path):
    run = Runner(tmp_path)(["sh", "-c", "true"], only=["sh", "edns"])

    with pytest.raises(AssertionError, match="--only edns"):
        run.assert_no_leaks()


def test_the_collector_by_itself(lab):
    path = lab.new_path()
    lab.run(native_file(COLLECTOR), "--heap", "-o", path, *MISSPELT, "--", "sh", "-c", "true")

    assert Run(0, "", "", path).gap_codes() == ["unmatched-selector"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--only", "sh", "--only", "true", "--skip", "tr*", "--skip", "edns"], 0),
        pytest.param(
            ["--only", "sh", "--only", "true", "--no-follow-exec"], 24, marks=pytest.mark.slow
        ),
        pytest.param(["--only", "sh", "--only", "p99"], 24, marks=pytest.mark.slow),
    ],
)
def test_each_selector_must_choose_something(lab, flags, status):
    run = lab.record("sh", "-c", f"{shutil.which('true')}; exit 0", flags=[*GATE, *flags])

    assert run.status == status


def test_a_process_that_was_left_out_or_is_outside_the_span(lab):
    script = f"{shutil.which('true')}; sleep 0; exit 0"
    recording = lab.record("sh", "-c", script, flags=["-q", "--skip", "sleep"]).recording

    def unchecked(recording, *process):
        return [gap.reason for gap in forktail.check_leaks(recording, process=process).unchecked]

    assert unchecked(recording, "sh", "true") == []
    (reason,) = unchecked(recording, "sh", "sleep")
    assert reason.endswith("--process sleep")
    later = recording.leaks_between(begin_ns=recording.tree("sleep")[0].start_ns)
    (reason,) = unchecked(later, "true")
    assert reason.endswith("--process true")


@pytest.fixture
def wrap(lab, build_leaky):
    """Records ./test_w, a script, in a folder that has the program lt-leaky."""
    shutil.copy(build_leaky("-pie")[0], lab.folder / "lt-leaky")
    # Whether a shell leaks is not the question.
    (lab.folder / "shells.supp").write_text("leak:bin/*sh$\nleak:bin/env$\n")

    def record(body, *only, shell="/bin/sh"):
        for name, text in ("test_w", body), ("test_quiet", ":"):
            (lab.folder / name).write_text(f"#!{shell}\n{text}\n")
            (lab.folder / name).chmod(0o755)
        selectors = [f"--only={each}" for each in ("test_*", *only)]
        return lab.record("./test_w", flags=[*GATE, "--suppressions=shells.supp", *selectors])

    return record


@pytest.mark.parametrize(
    ("shell", "body"),
    [
        ("/bin/sh", "exec ./lt-leaky leak"),
        ("/bin/sh -e", "(./lt-leaky leak); sleep 0; ./test_quiet"),
        ("/usr/bin/env sh", "sh -c './lt-leaky leak'; exit 0"),
    ],
)
def test_a_script_does_not_stand_for_its_program(wrap, shell, body):
    run = wrap(body, shell=shell)

    assert (run.status, run.gap_codes()) == (24, ["script-only"])
    (gap,) = forktail.check_leaks(run.recording).unchecked
    assert gap.reason.startswith("test_w is a script") and gap.reason in run.stderr
    assert ": lt-leaky" in gap.reason and gap.remedy.endswith("--only lt-leaky")


@pytest.mark.parametrize(
    ("body", "only", "status"),
    [
        ("sleep 0; sh -c './lt-leaky leak'; exit 0", ["lt-*"], 23),
        ("(:); exit 0", [], 0),
        ("./lt-leaky leak; exit 0", [os.path.basename(os.path.realpath("/bin/sh"))], 0),
    ],
    ids=["its program is selected", "it runs none", "the shell is selected"],
)
def test_a_script_that_is_no_gap(wrap, body, only, status):
    run = wrap(body, *only)

    assert (run.status, run.gap_codes()) == (status, [])


def record_beside_a_clean_one(lab, *command, env):
    """Both selectors must match, so that only the launcher's own gap can fail the gate."""
    flags = [*GATE, "--only", "sh", "--only", "leaky"]
    return lab.record("sh", "-c", '"$@"; exit 0', "sh", *command, flags=flags, env=env)


@pytest.mark.parametrize(
    ("tool", "linking", "env"),
    [
        ("memcheck", "-pie", {}),
        pytest.param("memcheck", "-pie", NO_PERF, marks=pytest.mark.slow),
        pytest.param("none", "-pie", {}, marks=pytest.mark.slow),
        pytest.param("none", "-static", NO_PERF, marks=pytest.mark.slow),
    ],
)
def test_valgrind(lab, build_leaky, tool, linking, env):
    need("valgrind")
    command = "valgrind", "-q", f"--tool={tool}", *build_leaky(linking)
    run = record_beside_a_clean_one(lab, *command, env=env)

    assert (run.status, run.gap_codes()) == (24, ["valgrind"])
    assert re.fullmatch(r".*could not check p\d+: it runs under valgrind.*\n", run.stderr)


@pytest.mark.parametrize("linking", ["-static", pytest.param("-pie", marks=pytest.mark.slow)])
def test_an_emulator(lab, build_leaky, linking):
    emulator = f"qemu-{subprocess.getoutput('uname -m')}"
    need(emulator)
    run = record_beside_a_clean_one(lab, emulator, *build_leaky(linking), env=NO_PERF)

    assert run.status in (23, 24)
    assert "emulator" in run.gap_codes() and "unmatched-selector" not in run.gap_codes()


@pytest.mark.parametrize(
    ("linking", "status"), [("-pie", 23), pytest.param("-static", 24, marks=pytest.mark.slow)]
)
def test_the_loader_as_a_command(lab, build_leaky, linking, status):
    loader = re.search(r"/\S+/ld-linux\S+", subprocess.getoutput("ldd /bin/sh"))[0]
    run = record_beside_a_clean_one(lab, loader, *build_leaky(linking), env=NO_PERF)

    assert run.status == status
    assert "unmatched-selector" not in run.gap_codes()
