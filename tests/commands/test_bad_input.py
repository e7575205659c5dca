"""Each gives one clear message and the documented status, and leaves nothing behind."""

import zlib

import pytest


def refused(done, status, *words):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def test_no_command(lab):
    refused(lab.forktail("record", "--heap"), 125, "no command")
    refused(lab.forktail("record", "--", "no-such-program"), 127, "no-such-program", "not found")
    refused(lab.forktail("record", "--", ""), 127, "not found")
    assert list(lab.folder.iterdir()) == []


def test_a_command_that_cannot_run(lab):
    script = lab.folder / "my-script"
    script.write_text("#!/no/such/interpreter\n")
    refused(lab.forktail("record", "--", "./my-script"), 126, "./my-script", "Permission denied")
    script.chmod(0o755)
    refused(lab.forktail("record", "--", "./my-script"), 127, "interpreter")
    refused(lab.forktail("record", "--", "my-script"), 127, "write ./my-script")
    assert list(lab.folder.iterdir()) == [script]


def test_an_output_folder_that_exists_or_cannot_be_made(user_lab):
    taken = user_lab.folder / "taken"
    taken.mkdir(0o555)
    for output, words in [
        ("taken", "already exists"),
        ("taken/inside", "Permission denied"),
        ("missing/inside", "No such file"),
    ]:
        refused(user_lab.forktail("record", "-o", output, "touch", "ran"), 125, output, words)
    assert list(user_lab.folder.rglob("*")) == [taken]


def test_a_malformed_suppression_is_refused_before_the_run(lab, program):
    (lab.folder / "bad.supp").write_text("{\n name\n Memcheck:Leak\n fnu:malloc\n}\n")
    flags = ["--suppressions", "bad.supp"]
    refused(lab.forktail("record", *flags, "touch", "ran"), 125, "bad.supp:4:")
    refused(lab.forktail("record", "--suppressions", "absent", "touch", "ran"), 125, "absent")
    assert [path.name for path in lab.folder.iterdir()] == ["bad.supp"]
    lab.record(program, "one")
    refused(lab.forktail("leaks", *flags), 2, "bad.supp:4:")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["record", "--leak-kinds", "lots", "true"], 125),
        (["record", "--background", "--fail-on-leak", "true"], 125),
        (["leaks", "--top", "-1"], 2),
        (["hepa"], 2),
    ],
)
def test_bad_options(lab, arguments, status):
    done = lab.forktail(*arguments)
    assert done.returncode == status
    assert "Error: " in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("command", ["report", "tree", "leaks", "heap"])
def test_no_recording(lab, command):
    (lab.folder / "file").write_text("text")
    refused(lab.forktail(command), 2, "no recording in this folder")
    refused(lab.forktail(command, "."), 2, "not a recording")
    refused(lab.forktail(command, "absent"), 2, "absent", "No such file")
    refused(lab.forktail(command, "file"), 2, "file", "Not a directory")


def test_a_newer_format(lab, program):
    path = lab.record(program, "one").path
    text = (path / "metadata.copy").read_bytes().rpartition(b"/* crc32")[0]
    text = text.replace(b"forktail_format = 2", b"forktail_format = 999")
    (path / "trace/metadata").write_bytes(text + b"/* crc32 %08x */\n" % zlib.crc32(text))
    refused(lab.forktail("report"), 2, "format version 999", "upgrade")


def test_asking_for_what_was_not_recorded(lab, program):
    lab.record("sh", "-c", f"{program} one", flags=["-q", "--skip", "leaks"])
    refused(lab.forktail("leaks", "--process", "nobody"), 2, "no process matches 'nobody'")
    refused(lab.forktail("heap", "--process", "leaks"), 2, "was not recorded")
