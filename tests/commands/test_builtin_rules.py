"""Every output counts the built-in rules alike, and can do without them."""

import json
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import pytest
from support.lab import need
from support.pages import payload

import forktail
from forktail.testing import Runner
from forktail.wording.numbers import size

PERL = ["perl", "-e", "1"]
OFF = "--no-default-suppressions"


@pytest.fixture
def run(lab):
    need("perl")
    return lab.record(*PERL, flags=["--fail-on-leak"])


def kept_bytes(run):
    return sum(leak.bytes for leak in run.leaks())


def test_the_reports_agree(lab, run):
    kept = kept_bytes(run)
    share = f"({size(kept)} by built-in rules)"
    assert run.status == 0 and run.leaks("lost") and share in run.stderr

    text = lab.forktail("leaks", run.path).stdout
    assert share in text and " by perl " in text
    assert "Nothing lost, apart from what was suppressed" in text
    assert f"To see the suppressed blocks, add {OFF}\n" in text
    assert "suppressed" not in lab.forktail("leaks", run.path, OFF).stdout
    document = lab.json("leaks", run.path)
    assert {use["source"] for use in document["used_suppressions"]} == {"built-in"}
    for field in ("used_suppressions", "suppressed"):
        assert sum(row["bytes"] for row in document[field]) == kept
    assert lab.forktail("tree", run.path).stdout.splitlines()[-1].split()[-6] == "-"
    assert lab.forktail("leaks", run.path, "--fail-on-leak", OFF).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize("defaults", [True, False])
def test_the_exports_agree(lab, run, defaults):
    kept = kept_bytes(run) * defaults
    sarif, junit = lab.folder / "leaks.sarif", lab.folder / "leaks.xml"
    lab.forktail("export", run.path, "-o", sarif, *[OFF] * (not defaults))
    forktail.export(run.recording, junit, default_suppressions=defaults)

    (report,) = json.loads(sarif.read_text())["runs"]
    assert report["properties"]["builtinSuppressedBytes"] == kept
    assert bool(report["results"]) != defaults
    tree = ElementTree.parse(junit)
    assert tree.find(".//property[@name='builtin_suppressed_bytes']").get("value") == str(kept)
    assert (tree.find(".//failure") is None) == defaults


@pytest.mark.slow
def test_the_page_agrees(lab, run):
    def notes(*flags):
        lab.forktail("html", run.path, "-o", "page.html", *flags)
        return " ".join(payload(lab.folder / "page.html")["leakNotes"])

    assert f"({size(kept_bytes(run))} by built-in rules)" in notes()
    assert not notes(OFF)


def test_sql_agrees_and_reads_an_export_of_an_earlier_release(lab, run):
    sql = "SELECT count(*), sum(bytes) FILTER (suppressed_by IS NOT NULL) FROM leaks"
    rows = len(run.recording.leaks())
    assert list(forktail.query(sql, run.recording).rows) == [(rows, kept_bytes(run))]

    forktail.export(run.recording, lab.folder / "fleet", "parquet")
    (file,) = (lab.folder / "fleet/leaks").rglob("*.parquet")
    older = f"SELECT * EXCLUDE suppressed_by FROM read_parquet('{file}', hive_partitioning = false)"
    duckdb.sql(f"COPY ({older}) TO '{lab.folder}/older' (FORMAT parquet)")
    (lab.folder / "older").replace(file)
    assert list(forktail.query(sql, lab.folder / "fleet").rows) == [(rows, None)]


def test_the_fixture_agrees(tmp_path):
    need("perl")
    run = Runner(tmp_path)(PERL)
    run.assert_no_leaks()
    with pytest.raises(AssertionError, match="The command leaked"):
        run.assert_no_leaks(default_suppressions=False)


def test_the_command_and_the_manual_list_the_same_rules(lab):
    rules = lab.json("leaks", "--list-builtin-rules")["builtin_rules"]
    text = lab.forktail("leaks", "--list-builtin-rules").stdout
    page = Path(__file__).parents[2] / "docs/reference/suppressions.md"
    manual = page.read_text().replace("`", "")
    assert rules
    for rule in rules:
        assert rule["name"] in text and rule["reason"] in text
        cells = rule["name"], ", ".join(rule["kinds"]), rule["covers"], rule["reason"]
        assert f"| {' | '.join(cells)} |" in manual
