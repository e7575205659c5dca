"""No secret leaves in what is made to be shared. Each output is decoded, and searched."""

import gzip
import inspect
import json
import re
import shutil
import sys
from collections.abc import Iterator

import duckdb
import pytest
from ctf import builder
from support.pages import payload

import forktail

PASSWORD, TOKEN = "Kq7vZp2Lm9Xw4Rt8", "Hd5nBc3Jy6Fs1Ge0"
# The thread's name has only the start of the password.
PLANTED = (PASSWORD[:6], TOKEN, "Beside1", "OnLine2", "InBytes3", "InUrl4")
HOLDS = {
    "pprof": [PASSWORD[:6]],
    "folded": [],
    "speedscope": [PASSWORD],
    "perfetto": [PASSWORD, TOKEN, "InBytes3", "InUrl4"],
    "parquet": [PASSWORD, TOKEN, "InBytes3", "InUrl4"],
    "sarif": [PASSWORD],
    "junit": [PASSWORD, "OnLine2"],
    "ctf": [PASSWORD, TOKEN, "InBytes3", "InUrl4"],
}


@pytest.fixture(scope="module")
def program(build, include):
    return build("exports/secretive.c", include)


@pytest.fixture(scope="module")
def secretive(studio, program):
    """The program runs from a folder that is named after the password."""
    (folder := studio.folder / f"job-{PASSWORD}").mkdir()
    shutil.copy(program, folder / "app")
    script = f"PGPASSWORD='{PASSWORD}' {folder}/app {TOKEN} {PASSWORD} 2>/dev/null; true"
    return forktail.record(
        ["sh", "-c", script],
        heap=True,
        cpu=True,
        trace=True,
        off_cpu=True,
        output=folder / f"run-{PASSWORD}",
    )


def text_of(data):
    """With the lists of numbers that an event's bytes become, as text too."""
    text = data if isinstance(data, str) else data.decode("latin-1")
    for secret in PLANTED:
        for separator in (",", ", "):
            text = text.replace(separator.join(map(str, secret.encode())), secret)
    return text


def decoded(path, format):
    if format == "html":
        return text_of(path.read_text() + json.dumps(payload(path)))
    if format == "parquet":
        files = sorted(path.rglob("*.parquet"))
        return text_of(repr([(each, duckdb.read_parquet(str(each)).fetchall()) for each in files]))
    if format == "ctf":
        return text_of(b"".join(each.read_bytes() for each in path.rglob("*") if each.is_file()))
    if format == "perfetto":
        from exports.readers import Perfetto

        values = [each["fields"].get("data", ()) for each in Perfetto(path).events]
        return text_of(path.read_bytes() + bytes(n.int_value for each in values for n in each))
    return text_of(gzip.decompress(path.read_bytes()) if format == "pprof" else path.read_bytes())


def planted_in(text):
    return [secret for secret in PLANTED if secret in text]


def modes(path):
    return {each.stat().st_mode & 0o777 for each in (path, *path.rglob("*"))}


@pytest.mark.parametrize("format", HOLDS)
def test_each_export(secretive, tmp_path, format):
    exported = forktail.export(secretive, path := tmp_path / "out", format)
    text = decoded(path, format)
    assert planted_in(text) == []
    assert exported.masked and f"{exported.masked} secret" in exported.notes[0]
    assert (f"{exported.masked} secret" in text) == (format not in ("folded", "parquet"))

    kept = forktail.export(secretive, path := tmp_path / "kept", format, keep_secrets=True)
    assert all(secret in decoded(path, format) for secret in HOLDS[format])
    assert (kept.masked, kept.totals, kept.notes) == (0, exported.totals, exported.notes[1:])
    assert modes(path) <= {0o600, 0o700}


def test_the_page(lab, secretive):
    done = lab.forktail("html", secretive.path, "-o", "page.html", umask=0o022)
    text = decoded(page := lab.folder / "page.html", "html")
    assert planted_in(text) == []
    assert "6 secrets are masked" in done.stderr and "6 secrets" in payload(page)["notices"][0]
    for readable in ("check_password", "PGPASSWORD='***'", "alice", "tried *** twice", "bob:***@"):
        assert readable in text
    assert modes(page) == {0o644}

    done = lab.forktail("html", secretive.path, "-o", "page.html", "--keep-secrets", umask=0)
    assert planted_in(decoded(page, "html")) == list(PLANTED) and "masked" not in done.stderr
    assert modes(page) == {0o600}


def test_standard_output_is_masked_and_the_terminals_reports_are_whole(lab, secretive):
    done = lab.forktail("export", secretive.path, "--format", "junit")
    assert "100 B" in done.stdout and planted_in(done.stdout + done.stderr) == []
    assert "3 secrets are masked" in done.stderr
    assert TOKEN in lab.forktail("leaks", secretive.path).stdout
    assert TOKEN in str(forktail.query("SELECT * FROM events", secretive).rows)


def test_the_page_of_a_diff(lab, secretive, later):
    done = lab.forktail("diff", later.path, secretive.path, "--html", "d.html")
    page = lab.folder / "d.html"
    assert planted_in(decoded(page, "html")) == [] and "secrets are masked" in done.stderr
    assert "secrets are masked" in payload(page)["notes"][0]
    lab.forktail("diff", later.path, secretive.path, "--html", "d.html", "--keep-secrets", umask=0)
    assert PASSWORD in decoded(page, "html") and modes(page) == {0o600}


@pytest.mark.parametrize("format", ["html", "perfetto", "parquet"])
def test_a_plain_trace(lab, format):
    fields = "string note; string db_password; u8 n; string argv[n];"
    fields += "struct { string name; string value; } setting;"
    texts = [f"was {PASSWORD}".encode(), PASSWORD.encode()]
    texts += [b"\3redis-cli", b"-a", TOKEN.encode(), b"MY_SECRET", b"InUrl4"]
    builder.write(lab.folder / "trace", builder.payload(fields), s=b"\0".join([*texts, b""]))
    command = ["html"] if format == "html" else ["export", "--format", format]
    done = lab.forktail(*command, "trace", "-o", "out")
    text = decoded(lab.folder / "out", format)
    assert planted_in(text) == [] and "was ***" in text and "redis-cli" in text
    assert (done.returncode, "3 secrets are masked" in done.stderr) == (0, True)


@pytest.mark.parametrize("format", ["perfetto", "parquet"])
def test_text_deep_inside_a_field(tmp_path, format):
    fields = builder.payload("struct { string line; } headers[2];")
    builder.write(tmp_path / "trace", fields, s=f"Host: here\0X-Api-Key: {TOKEN}\0".encode())
    forktail.export(tmp_path / "trace", tmp_path / "out", format)
    assert "X-Api-Key: ***" in decoded(tmp_path / "out", format)


def test_a_secret_that_only_a_message_gives_away_is_masked_in_other_events(tmp_path):
    texts = [f"r\u00e9essai {TOKEN}", "nothing", f'sent {{"api_key": "{TOKEN}"}}', "a key"]
    stream = "".join(f"{text}\0" for text in texts).encode()
    builder.write(tmp_path / "trace", builder.payload("string text;"), s=stream)
    forktail.export(tmp_path / "trace", tmp_path / "out", "parquet")
    rows = forktail.query("SELECT fields FROM events", tmp_path / "out").rows
    assert [fields["text"] for (fields,) in rows] == [each.replace(TOKEN, "***") for each in texts]


@pytest.mark.slow
def test_parquet_with_secrets_stays_private_inside_an_open_export(lab, secretive, later):
    lab.forktail("export", later.path, "-o", "fleet.parquet", umask=0o022)
    assert modes(fleet := lab.folder / "fleet.parquet") == {0o644, 0o755}
    lab.forktail("export", secretive.path, "-o", "fleet.parquet", "--keep-secrets", umask=0)
    assert set().union(*map(modes, fleet.glob("*/*/recording=run-*"))) == {0o600, 0o700}


def test_suppressions_and_selectors_go_by_the_true_paths(secretive, tmp_path):
    (rules := tmp_path / "known.supp").write_text(f"leak:job-{PASSWORD}/app\n")
    totals = [
        forktail.export(secretive, tmp_path / "a.sarif", process=f"*{PASSWORD}/app", **more).totals
        for more in ({}, {"suppressions": rules})
    ]
    assert totals[0]["leaks"] >= 100 and totals[1] == {"leaks": 0}


def test_nothing_that_a_masked_recording_gives_has_a_secret(secretive):
    """A method or an attribute that is added to Recording is covered as it comes."""
    from forktail.masking import Mask
    from forktail.recording.masked import for_sharing

    masked, seen = for_sharing(secretive, Mask()), {}
    for name in (name for name in dir(secretive) if name[0] != "_"):
        value = getattr(masked, name)
        if inspect.ismethod(value):
            if any(p.default is p.empty for p in inspect.signature(value).parameters.values()):
                continue
            value = value()
        seen[name] = text_of(repr(list(value) if isinstance(value, Iterator) else value))
    assert {"tree", "events", "hotspots", "heap", "command"} <= seen.keys()
    assert {name: planted_in(text) for name, text in seen.items() if planted_in(text)} == {}


SUITE = """
import os

def test_leaks(forktail_run):
    forktail_run(command()).assert_no_leaks()

def test_peak(forktail_run):
    forktail_run(command()).assert_peak_below(1)

def test_status(forktail_run):
    forktail_run(command(), env={"FAIL": "1"})

def command():
    return [os.environ["PROGRAM"], os.environ["FIRST"], "--password", os.environ["SECOND"]]
"""


@pytest.mark.slow
def test_the_fixtures_failures_in_pytests_own_report(lab, program):
    (lab.folder / "test_it.py").write_text(SUITE)
    env = {"PROGRAM": program, "FIRST": f"--token={TOKEN}", "SECOND": PASSWORD}
    flags = "-p", "no:xdist", "--basetemp=tmp", "--junit-xml=report.xml"
    done = lab.run(sys.executable, "-m", "pytest", *flags, env=env)
    report = (lab.folder / "report.xml").read_text()
    assert "3 failed" in done.stdout and planted_in(report) == []
    assert "giving up on ***" in report and 'setenv("API_TOKEN", "***", 1)' in report
    assert "Masked 3 secrets" in report


def test_the_fixture_can_keep_them(forktail_run, program):
    run = forktail_run([program, "--password", PASSWORD], keep_secrets=True)
    with pytest.raises(AssertionError, match="OnLine2"):
        run.assert_no_leaks()


def test_files_below_a_secret_stay_apart(lab):
    (folder := lab.folder / "token=s3cr3tvalue99").mkdir()
    for name, size in (("a", 1001), ("b", 1002)):
        (folder / f"{name}.c").write_text(f"void *malloc();\nvoid {name}() {{ malloc({size}); }}\n")
    (folder / "main.c").write_text("void a(), b();\nint main() { a(); b(); }\n")
    flags = "-g", "-w", "-fno-builtin", "-std=gnu17", "-o", folder / "app"
    assert lab.run("cc", *flags, *folder.glob("*.c")).returncode == 0

    text = lab.forktail("export", "--format=junit", lab.record(folder / "app").path).stdout
    assert "s3cr3t" not in text
    assert re.findall(r"(?s)(1,00.) B lost.*?malloc\((\d+)\)", text) == [
        ("1,002", "1002"),
        ("1,001", "1001"),
    ]
