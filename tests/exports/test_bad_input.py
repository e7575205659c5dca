import csv
import io
import json
import os
import resource
import subprocess
from xml.etree import ElementTree

import pytest
from ctf.peers import babeltrace
from exports import readers
from support.lab import PROGRAMS, need

import forktail
from forktail.exports import FORMATS

# A formula, a title for the terminal, its 8-bit CSI, separators, a link, SQL, markup, and no UTF-8.
TEXT = "=1\x1b]0;x\x07\x9b2J;\n\r\u202e[a](b){0}'\"); --<b>&\udcff 12"


def is_inert(text):
    return all(line.isprintable() for line in text.split("\n"))


@pytest.fixture(scope="module")
def program(studio, include):
    need("cc", "objcopy")
    source, program = (studio.folder / f"{TEXT}{ending}" for ending in (".c", ""))
    text = (PROGRAMS / "exports" / "hostile.c").read_text()
    source.write_bytes(os.fsencode(text.replace("SOURCE TEXT", "\x1b[2J\x9b")))
    subprocess.run(["cc", "-g", include, source, "-o", program], check=True)
    subprocess.run(["objcopy", f"--redefine-sym=to_be_renamed=f{TEXT}", program], check=True)
    return program


@pytest.fixture(scope="module")
def hostile(studio, program):
    parts = {"heap": True, "cpu": True, "off_cpu": True, "trace": True, "trace_stacks": "*"}
    recording = forktail.record([program, TEXT], output=studio.folder / f"r{TEXT}", **parts)
    assert "\x1b" in recording.leaks(kinds=["lost"])[0].stack[0].function
    return recording


@pytest.mark.parametrize(
    "command",
    [
        "report",
        "tree",
        "leaks",
        "leaks --gen-suppressions",
        "heap",
        "hotspots",
        "hotspots --top-down",
        "hotspots --lines",
        "hotspots --by thread",
        "hotspots --off-cpu",
        "events",
        "events --json",
        "export --format folded",
        "export --format junit",
    ],
)
def test_no_escape_sequence_gets_through(lab, hostile, command):
    done = lab.forktail(*command.split(), hostile.path, text=False)
    assert done.returncode == 0
    text = (done.stdout + done.stderr).decode()
    if command.startswith("events"):  # like babeltrace2, it prints any character but a control code
        text = text.replace("\u202e", "")
    assert "]0" in text and is_inert(text), [x for x in text.split("\n") if not x.isprintable()]


def test_nor_through_a_diff_a_query_or_an_error(lab, hostile, later):
    for arguments in (
        ["diff", later.path, hostile.path, "--view", "leaks"],
        ["query", "FROM processes, frames, events", hostile.path],
        ["query", "SELECT name::INT FROM processes", hostile.path],
        ["export", hostile.path, "-o", f"{TEXT}.folded"],
        ["export", hostile.path, hostile.path + TEXT, "-o", TEXT],
        ["leaks", hostile.path, TEXT],
    ):
        done = lab.forktail(*arguments, text=False)
        text = (done.stdout + done.stderr).decode()
        assert "]0" in text and is_inert(text), arguments


def test_nor_through_the_stacks_of_a_live_process(lab, program):
    with subprocess.Popen([program, TEXT, "wait"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        text = lab.forktail("stacks", child.pid, text=False).stdout.decode()
        child.kill()
    assert "]0" in text and is_inert(text)


def test_names_stay_text_in_every_format(hostile, tmp_path):
    for format in FORMATS:
        view = "leaks" if format in ("folded", "speedscope", "pprof") else None
        forktail.export(hostile, tmp_path / format, format, view=view)
    ((stack, size),) = readers.folded(tmp_path / "folded").items()
    assert (len(stack), size) == (3, 4321) and stack[2].endswith("_12")
    assert readers.speedscope(tmp_path / "speedscope").total() == 4321
    assert "\\x1b]0;x" in ElementTree.parse(tmp_path / "junit").find(".//failure").text
    (result,) = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"]
    assert "\\[a\\](b){{0}}" in result["message"]["text"]
    said = [
        e["fields"]
        for e in readers.Perfetto(tmp_path / "perfetto").events
        if e["name"] == "app:said"
    ]
    spelled = TEXT.replace("\udcff", "\\xff")
    assert said == [{"text": spelled}]
    (event,) = forktail.open_trace(tmp_path / "ctf").events("app:said")
    assert event.fields["text"] == spelled and babeltrace("babeltrace2", tmp_path / "ctf").stdout
    sql = "SELECT recording, argv[2], fields->>'text' FROM processes JOIN events USING (recording)"
    for place in (hostile, tmp_path / "parquet"):
        assert forktail.query(sql, place).rows == [(f"r{spelled}", spelled, spelled)]
    assert is_inert(readers.go_pprof(tmp_path / "pprof", "-traces"))


def test_a_spreadsheet_gets_no_formula(lab, hostile):
    sql = """SELECT name, text, '  @a', '-b', '+c', -5 AS "=d" FROM processes, "app:said" """
    text = lab.forktail("query", sql, hostile.path, "--csv").stdout
    heading, row = csv.reader(io.StringIO(text))
    assert all(cell.startswith("'") for cell in [heading[-1], *row[:-1]]) and row[-1] == "-5"
    assert is_inert(text)


@pytest.mark.parametrize("format", [each for each in FORMATS if each != "ctf"])
def test_an_empty_recording_says_so_and_why(nothing, tmp_path, format):
    view = {"view": "peak"} if format in ("pprof", "folded", "speedscope") else {}
    notes = forktail.export(nothing, tmp_path / "out", format, **view).notes
    assert "is empty: --only or --skip left every process out" in notes[0]


def test_so_does_an_empty_table(nothing, tmp_path):
    assert forktail.query("FROM leaks", nothing).notes == [
        "leaks is empty: --only or --skip left every process out"
    ]
    quiet = forktail.record(["true"], trace=True, output=tmp_path / "r")
    for told in (
        forktail.query("FROM events", quiet),
        forktail.export(quiet, tmp_path / "a.pftrace"),
    ):
        assert "empty" in told.notes[0] and "no tracepoint" in told.notes[0]


@pytest.fixture(scope="module")
def nothing(studio):
    return forktail.record(["true"], heap=True, only="other", output=studio.folder / "nothing")


def test_an_empty_recording_passes_no_gate(lab, later, nothing):
    done = lab.forktail("diff", later.path, nothing.path, "--fail-over", "5")
    assert done.returncode == 1 and "the peak view is empty: --only or --skip" in done.stdout
    done = lab.forktail("export", nothing.path, "--format", "junit", "--fail-on-leak")
    assert done.returncode == 1 and 'errors="1"' in done.stdout and "is empty" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("format", ["perfetto", "parquet"])
def test_an_export_that_runs_out_of_room_leaves_what_was_there(lab, service, format):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    old = {"out": "old"} if format == "perfetto" else {}
    for name, text in old.items():
        (lab.folder / name).write_text(text)
    done = lab.forktail("export", service.path, "--format", format, "-o", "out", preexec_fn=limit)
    assert done.returncode == 2 and "File too large" in done.stderr
    assert {path.name: path.read_text() for path in lab.folder.iterdir()} == old


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("export REC -o a.bin", "give --format"),
        ("export REC -o a.folded --view cpu", "record again with --cpu"),
        ("export REC -o a.sarif --view peak", "holds only leaks"),
        ("export REC -o a.folded --view leaks --begin +0s", "leave out --begin"),
        ("export REC -o a.parquet --process p1", "leave out --process"),
        ("export REC -o REC --format parquet", "is not a Parquet export"),
        ("export REC/.. -o a.folded", "only Parquet takes a folder"),
        ("diff REC REC --fail-over nan", "not a percentage"),
        ("diff REC REC --process absent", "no process matches"),
        ("query REC", "give the SQL first"),
        ("query ; REC", "the query is empty"),
        ("query FROM\tleeks REC", 'Did you mean "leaks"'),
    ],
)
def test_a_mistake_gets_a_message_and_no_file(lab, later, arguments, words):
    done = lab.forktail(*(word.replace("REC", later.path) for word in arguments.split(" ")))
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
    assert not list(lab.folder.iterdir())
