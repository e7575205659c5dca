"""What would make an answer wrong or short is said when it happens."""

import json
import os
import shutil
import sys

import pytest
from support.lab import PROGRAMS, need
from support.pages import payload

import forktail
from forktail.html import recording_page
from forktail.recording import tracepoints
from forktail.symbols.dwarf import reader


@pytest.fixture
def checkout(lab, include):
    """With a recording of a program that was built in it."""
    need("cc")
    for name in (".git", "src"):
        (lab.folder / name).mkdir()
    shutil.copy(PROGRAMS / "exports/service.c", lab.folder / "src")
    assert lab.run("cc", "-g", include, "src/service.c", "-o", "app").returncode == 0
    return forktail.record(lab.folder / "app", heap=True, output=lab.folder / "run")


def test_sarifs_paths_start_at_the_top_of_the_checkout(lab, checkout):
    done = lab.forktail("export", checkout.path, "--format", "sarif", cwd=lab.folder / "src")
    place = json.loads(done.stdout)["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "src/service.c"


def test_source_that_was_edited_between_the_build_and_the_recording(lab, checkout):
    def said():
        forktail.export(checkout, lab.folder / "leaks.xml")
        (lab.folder / "page.html").write_text(recording_page(checkout).html)
        notices = " ".join(payload(lab.folder / "page.html")["notices"])
        quoted = (lab.folder / "leaks.xml").read_text()
        return "changed after the program was built" in notices, "edited since the build" in quoted

    assert said() == (False, False)
    os.utime(lab.folder / "src/service.c", ns=(checkout.start_ns, checkout.start_ns))
    assert said() == (True, True)


def test_lines_that_could_not_be_read_are_a_gap_and_are_tried_again(
    lab, build, include, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(lab.folder / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(reader, "MAX_SECONDS", -1)
        first = forktail.record(build("exports/service.c", include), output=lab.folder / "run")
    assert "no-lines" in {gap.code for gap in first.gaps()}
    again = forktail.open(first.path)
    assert again.leaks(kinds=["lost"])[0].stack[0].line
    assert "no-lines" not in {gap.code for gap in again.gaps()}


def test_damage_in_events_that_are_too_many_to_check_beforehand(service, tmp_path, monkeypatch):
    monkeypatch.setattr(tracepoints, "_CHECKED_BYTES", 0)
    copy = shutil.copytree(service.path, tmp_path / "copy")
    (stream,) = (each for each in copy.glob("events/threads*") if b"service" in each.read_bytes())
    stream.write_bytes(stream.read_bytes().replace(b"service", b"Service", 1))
    assert "damaged" in {gap.code for gap in forktail.export(copy, tmp_path / "a.pftrace").gaps}
    (page := tmp_path / "page.html").write_text(recording_page(forktail.open(copy)).html)
    assert any("events/threads" in gap["reason"] for gap in payload(page)["gaps"])


def test_perfetto_says_that_a_period_has_no_leaks(service, tmp_path):
    exported = forktail.export(service, tmp_path / "a.pftrace", begin_ns=service.start_ns)
    assert "the leaks view is left out: it has no periods" in exported.notes
    assert set(exported.totals) == {"cpu", "off-cpu", "allocated", "peak"}


def test_a_diff_of_recordings_that_are_not_alike(lab, build, include, service):
    command = ["sh", "-c", f"{build('exports/service.c', include)}; exit 3"]
    other = forktail.record(command, heap=True, only="sh", output=lab.folder / "other")
    said = lab.forktail("diff", service.path, other.path).stdout
    for words in ("was recorded with --cpu, so", "has the heap of service", "and with 3 in"):
        assert words in said
    assert "only " not in lab.forktail("diff", service.path, service.path).stdout


def test_the_peak_of_resident_memory_is_not_missed_between_samples(forktail_run):
    run = forktail_run([sys.executable, "-ISc", "import time; time.sleep(0.5); b'x' * (12 << 20)"])
    resting = forktail_run([sys.executable, "-ISc", ""]).peak_bytes(rss=True)
    assert run.peak_bytes(rss=True) > resting + (11 << 20)
