import dataclasses
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.lab import FORKTAIL, PROGRAMS, need

import forktail
from forktail.analysis import doctor, gate
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.model.frames import Frame
from forktail.report.summary import add_summary
from forktail.symbols.elf import Elf

SOURCE = PROGRAMS / "commands/leaks.c"


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def test_the_summary_fits_a_screen_and_starts_with_the_biggest_leak(lab, program):
    run = lab.record(program, "all", flags=[])

    lines = run.stderr.splitlines()
    assert (run.stdout, len(lines) <= 24) == ("", True)
    amounts = [match[1] for line in lines if (match := re.match(r"  ([\d,]+) B .*lost in", line))]
    assert amounts[:3] == ["5,005", "1,001", "109"]
    assert "5,005 B lost in 2 blocks (3,003 B indirectly)" in run.stderr
    # The wrapper is passed over for the line that called it.
    assert f"{line_of('the parent')} | void *volatile *parent = xmalloc(2002);" in run.stderr
    assert re.search(r"and \d+ B in \d+ more places", run.stderr)
    assert f"churn at leaks.c:{line_of('the peak')}" in run.stderr.replace(f"{SOURCE.parent}/", "")
    assert lab.forktail("report", run.path).stdout == run.stderr


def test_one_leak_in_fifty_workers_is_one_row_that_names_their_commands(lab, program):
    run = lab.record(program, "workers", flags=[])

    (row,) = [line for line in run.stderr.splitlines() if " lost in " in line]
    assert "in 50 blocks by 50 processes" in row
    assert "indexer one (x25)" in row and "mailer one (x25)" in row
    assert lab.forktail("leaks").stdout.count("lose_one") == 1
    assert len({leak["id"] for leak in lab.json("leaks")["leaks"]}) == 1
    assert len(lab.json("leaks")["leaks"]) == 50


def test_a_gap_is_never_an_all_clear(lab, build):
    build.need("-static")
    run = lab.record(build("commands/leaks.c", "-static"), "one", flags=[])
    assert "Nothing lost" not in run.stderr
    assert "statically linked" in run.stderr


def test_an_edited_source_file_is_not_quoted(lab):
    source = shutil.copy(SOURCE, lab.folder)
    lab.run("cc", "-g", source, "-o", "leaks", check=True)
    run = lab.record("./leaks", "one")
    assert "sink = malloc(1001);" in lab.forktail("leaks").stdout

    os.utime(source, ns=(0, run.recording.end_ns + 10**9))
    text = lab.forktail("leaks").stdout
    assert "malloc(1001)" not in text and f"leaks.c:{line_of('the first leak')}" in text


def test_json_has_the_documented_fields_and_the_api_has_the_same(lab, program):
    run = lab.record(program, "all")
    head = {"schema": 1, "recorded": ["heap"], "attached": False, "heap_sample_bytes": None}
    answers = {name: lab.json(name) for name in ("report", "tree", "leaks", "heap")}
    for answer in answers.values():
        assert {key: answer[key] for key in head} == head and "gaps" in answer

    (process,) = answers["tree"]["processes"]
    assert (process["parent"], process["end"], process["argv"]) == (
        None,
        {"code": 0},
        [str(program), "all"],
    )
    leak = next(leak for leak in answers["leaks"]["leaks"] if leak["bytes"] == 1001)
    assert (leak["process"], leak["kind"], leak["blocks"]) == (process["id"], "lost", 1)
    frame = leak["stack"][0]
    assert (frame["function"], frame["file"], frame["line"], frame["module"], frame["inlined"]) == (
        "lose_one",
        str(SOURCE),
        line_of("the first leak"),
        str(program),
        False,
    )
    assert answers["leaks"]["leaks"][-1]["kind"] == "reachable"

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items()}
        return list(map(plain, value)) if isinstance(value, tuple | list) else value

    for rows, objects in [
        (answers["leaks"]["leaks"], run.recording.leaks()),
        (answers["heap"]["sites"], run.recording.heap()),
        (answers["heap"]["usage"], run.recording.usage()),
    ]:
        assert rows == [plain(dataclasses.asdict(each)) for each in objects]


def test_rows_can_be_chosen_and_ranked(lab, program):
    lab.record(program, "all")
    assert [leak["bytes"] for leak in lab.json("leaks", "--top", "2")["leaks"]] == [3003, 2002]
    assert lab.json("heap", "--top", "1")["sites"][0]["peak_bytes"] == 1 << 20
    assert lab.json("heap", "--sort", "temporary")["sites"][0]["temporary"] == 1000
    assert "500 B still reachable in" not in lab.forktail("leaks").stdout
    assert "500 B still reachable in" in lab.forktail("leaks", "--leak-kinds", "all").stdout

    run = lab.record(program, "workers")
    last = run.recording.tree()[-1]
    for selector, count in [(last.id, 1), (last.pid, 2), ("lea?s", 101), ("*/leaks", 101)]:
        assert len(lab.json("tree", "--process", selector)["processes"]) == count
    assert [leak["process"] for leak in lab.json("leaks", "--process", last.id)["leaks"]] == [
        last.id
    ]


@pytest.mark.parametrize("command", ["report", "tree", "leaks", "heap"])
def test_the_programs_text_cannot_drive_the_terminal(lab, program, command):
    lab.record(program, "hostile", "0", "\x1b]0;title\x07", os.fsdecode(b"\xfe"))
    text = lab.forktail(command).stdout
    assert "\\x1b[2J" in text and "\x1b" not in text and "\x07" not in text
    assert lab.json("tree")["processes"][0]["argv"][-1] == os.fsdecode(b"\xfe")


def test_a_closed_pipe_is_no_error(lab, program):
    lab.record(program, "workers")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([FORKTAIL, "tree"], **lab.options(stdout=writer, stderr=subprocess.PIPE))
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_names_are_stored_and_debug_files_can_be_given_later(lab, program):
    need("objcopy")
    (lab.folder / "debug").mkdir()
    lab.run("objcopy", "--only-keep-debug", program, "debug/anything", check=True)
    lab.run("objcopy", "--strip-all", program, "stripped", check=True)
    lab.record("./stripped", "one")
    (lab.folder / "stripped").unlink()

    def top_frame(*flags):
        return lab.json("leaks", *flags)["leaks"][0]["stack"][0]

    assert (top_frame()["function"], top_frame()["module"]) == (None, str(lab.folder / "stripped"))
    assert top_frame("--debug-dir", "debug")["line"] == line_of("the first leak")
    shutil.rmtree(lab.folder / "debug")
    assert top_frame()["function"] == "lose_one"


def test_python_api(lab, program):
    with open(lab.folder / "said", "w") as said:
        recording = forktail.record(
            ["sh", "-c", f"echo $GREETING; {program} one 3"],
            heap=True,
            output=lab.folder / "out-%p",
            only="leaks",
            env={"GREETING": "hello"},
            stdout=said,
        )
    assert (recording.status, (lab.folder / "said").read_text()) == (3, "hello\n")
    assert recording.path == str(lab.folder / f"out-{os.getpid()}")
    (leak,) = forktail.open(recording.path).leaks()
    assert isinstance(leak, forktail.Leak) and leak.bytes == 1001
    assert os.stat(recording.path).st_mode & 0o077 == 0
    with pytest.raises(forktail.LaunchError, match="command not found") as caught:
        forktail.record(["no-such-command"], output=lab.folder / "never")
    assert caught.value.status == 127


def test_doctor(any_lab):
    checks = {check["name"]: check for check in any_lab.json("doctor")["checks"]}
    assert checks["heap"]["ok"]

    done = any_lab.forktail("doctor", env={"FORKTAIL_NO_PERF": "1"})
    assert done.returncode == 0
    assert re.search(r"limited process-tree .*\n +fix: unset FORKTAIL_NO_PERF", done.stdout)
    assert re.search(r"limited cpu .*by ptrace at 99 Hz", done.stdout)


def test_doctor_says_what_each_missing_permission_costs(user_lab):
    done = user_lab.run("sh", "-c", f"ulimit -l 64; exec {FORKTAIL} doctor --json")
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}

    assert not checks["buffers"]["ok"] and checks["buffers"]["remedy"].startswith("ulimit -l ")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2:
        assert "system time" in checks["kernel"]["detail"] and not checks["kernel"]["ok"]
        assert "--all is refused" in checks["machine"]["detail"]
    assert all(bool(check["remedy"]) != check["ok"] for check in checks.values())


def test_doctors_remedy_for_a_container_on_a_debian_host(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(doctor, "_has_capability", lambda *_: False)
    monkeypatch.setattr(doctor, "kernel_setting", lambda _: 2)
    assert doctor._to_allow_perf(2).endswith("in Docker, add --cap-add=PERFMON")
    monkeypatch.setattr(doctor, "kernel_setting", lambda _: 3)
    assert "--cap-add=SYS_ADMIN" in doctor._to_allow_perf(2)


def test_a_debug_file_that_is_fetched_later_names_an_older_recording(lab, program):
    need("strip")
    lab.run("strip", program, "-o", "stripped", check=True)
    lab.env["DEBUGINFOD_CACHE_PATH"] = str(lab.folder / "fetched")
    lab.record("./stripped", "one")
    assert "lose_one" not in lab.forktail("leaks").stdout

    (folder := lab.folder / "fetched" / Elf.from_bytes(program.read_bytes()).build_id).mkdir(
        parents=True
    )
    shutil.copy(program, folder / "debuginfo")
    assert "lose_one" in lab.forktail("leaks").stdout


def test_the_summary_gives_each_caller_of_a_line_its_bytes(lab, build):
    run = lab.record(build("commands/callers.c"), flags=[])
    few, many = (line for line in run.stderr.splitlines() if " < " in line and "B)" in line)

    assert re.fullmatch(
        r" +new_node at \S+ < push < read_all \(900 B\), retry \(600 B\), main \(300 B\)", few
    )
    assert many.endswith("use_4 (40 B), 3 more callers (60 B)") and "< use_8 (80 B), use_7" in many


def test_two_callers_of_one_name_stay_apart(lab, build):
    library = build("commands/namesakes.c", "-DLIBRARY", "-shared", "-fPIC", name="libnamesake.so")
    run = lab.record(build("commands/namesakes.c", library), flags=[])

    assert "< load (700 B), load (200 B)" in run.stderr


@pytest.mark.parametrize("command", ["leaks", "report"])
def test_the_kind_that_was_asked_for_comes_first(lab, program, command):
    flags = ["--leak-kinds", "reachable"]
    run = lab.record(program, "all", flags=flags)
    text = lab.forktail("leaks", *flags, "--top", 1).stdout if command == "leaks" else run.stderr

    assert (
        re.search(r"^ *([\d,]+ B [a-z ]+) in \d+ block", text, re.M)[1] == "500 B still reachable"
    )


def test_a_remedy_is_never_cut(lab, build):
    build.need("-static")
    run = lab.record(build("commands/leaks.c", "-static"), "one", flags=[])
    page = Page(width=60)
    add_summary(page, run.recording, gate.check(run.recording))

    (gap,) = (gap for gap in run.recording.gaps() if gap.what == "heap")
    assert gap.remedy in page.text() and page.height(page.lines) > len(page.lines)


def test_a_stack_has_whole_names_and_no_hash_of_rustcs(lab, program):
    name, file = "::".join(["module"] * 20), f"/rustc/{'1f' * 20}/library/std/src/rt.rs"
    frame, page = Frame(name, file, 7, "/app", 0x10), Page(width=60)
    add_stack(page, lab.record(program, "one").recording, (frame,), True, 9)

    assert page.lines == [f"    {name}  library/std/src/rt.rs:7"]
