"""Crashes and heap errors in SARIF, JUnit, SQL, Parquet, diff and pytest."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.commands import answer, printed
from support.pages import payload
from support.stories import SECRET, line, misuse, stories, told

import forktail

pytestmark = pytest.mark.slow

PLACES = """
    SELECT kind, count, size, "offset", s.line, a.line FROM errors e
    JOIN stacks s USING (stack_id) LEFT JOIN stacks a ON a.stack_id = e.allocated_stack_id
    WHERE len(processes) > 1 ORDER BY time_ns"""


@pytest.fixture
def run(workshop, build):
    return told(workshop, build)


def test_sarif_has_an_alert_on_each_line_to_fix(lab, run):
    done = lab.forktail("export", run.path, "--format", "sarif", "--fail-on-error")
    (found,) = json.loads(done.stdout)["runs"]
    results = found["results"][:5]
    assert done.returncode == 1 and found["results"][5]["ruleId"] == "leak/lost"
    lines = [it["locations"][0]["physicalLocation"]["region"]["startLine"] for it in results]
    assert lines[:4] == list(map(line, ["null", "freed again", "check", "null"]))
    ids = [each["partialFingerprints"]["forktailErrorId/v1"] for each in results]
    assert ids == [error.id for error in run.recording.errors()]
    known = {rule["id"] for rule in found["tool"]["driver"]["rules"]}
    assert {each["ruleId"] for each in found["results"]} <= known
    free = results[1]
    assert (free["ruleId"], free["level"]) == ("error/double-free", "error")
    assert free["stacks"][-1]["message"]["text"] == "The block was allocated at"
    assert len(results[4]["stacks"][0]["frames"]) < 10  # the recursion is folded


def test_junit_fails_the_program_with_errors_and_passes_the_other(lab, build):
    run = lab.record("sh", "-c", f"{misuse(build)}; {stories(build)}; true")
    done = lab.forktail("export", run.path, "--format", "junit")
    root = ElementTree.fromstring(done.stdout)
    suite = root.find("testsuite[@name='forktail.errors']")
    failures = {case.get("name"): case.find("failure") for case in suite.iter("testcase")}
    failure = failures.pop("misuse")
    assert "stories" in failures and set(failures.values()) == {None}
    assert failure.get("type") == "mismatched-free" and "delete numbers;" in failure.text
    assert (suite.get("failures"), done.returncode) == ("1", 0)
    for name in ("tests", "failures"):
        assert int(root.get(name)) == sum(int(each.get(name)) for each in root)


def test_under_the_gate_what_was_not_checked_is_in_both(lab, build):
    lab.forktail("record", "-q", "--heap-sample", "4K", "--", stories(build))
    sarif = lab.forktail("export", "--format", "sarif", "--fail-on-error")
    rules = [each["ruleId"] for each in json.loads(sarif.stdout)["runs"][0]["results"]]
    assert sarif.returncode == 1 and "error/unchecked" in rules
    junit = ElementTree.fromstring(
        lab.forktail("export", "--format=junit", "--fail-on-error").stdout
    )
    assert "sampled" in junit.find("testsuite[@name='forktail.errors']//error").get("message")


def test_sql_and_parquet_have_the_same_errors_with_their_stacks(lab, run):
    expected = [
        ("crash", 3, None, None, line("null"), None),
        ("double-free", 2, 40, 0, line("freed again"), line("allocated")),
    ]
    threads = """SELECT thread_name, count(*) FROM error_threads JOIN stacks USING (stack_id)
        WHERE list_contains(functions, 'idle') AND error_id IN (SELECT id FROM errors) GROUP BY 1"""
    forktail.export(run.path, folder := lab.folder / "fleet", "parquet")
    for source in (run.path, folder):
        assert forktail.query(PLACES, source).rows == expected
        assert forktail.query(threads, source).rows == [("<b>\x1b[2Jidle", 3)]

    shutil.rmtree(folder / "errors")
    assert forktail.query("SELECT count(*) FROM processes", folder).rows == [(10,)]
    with pytest.raises(forktail.InputError, match="without errors; export them again"):
        forktail.query("SELECT * FROM errors", folder)


def test_the_manuals_query_runs(run):
    manual = (Path(__file__).parents[2] / "docs/reference/errors.md").read_text()
    (sql,) = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    headline = "SIGSEGV: write through a null pointer (address 0x18)"
    assert forktail.query(sql, run.path).rows[0] == (headline, 3, "null", line("null"))


def test_an_empty_table_says_if_heap_errors_were_not_looked_for(lab, build):
    lab.forktail("record", "-q", "--cpu", "--", stories(build))
    assert "heap errors may be missing" in lab.forktail("query", "FROM errors").stderr
    run = lab.record(stories(build))
    assert "errors" not in lab.forktail("query", "FROM errors", run.path).stderr


def test_messages_and_the_names_of_threads_are_masked(lab, build):
    source = lab.folder / "said.c"
    source.write_text('#include <assert.h>\nint main(void) { __assert_fail(SAID, "", 1, ""); }\n')
    said = f'-DSAID="token=Other{SECRET[::-1]}"'
    assert lab.run("cc", said, source, "-o", "said").returncode == 0
    run = lab.record("sh", "-c", f"./said; {stories(build)} crowd --password {SECRET}")

    def outputs(*flags):
        name = lab.new_path()
        for ending in ("sarif", "xml", "parquet"):
            lab.forktail("export", run.path, "-o", f"{name}.{ending}", *flags)
        lab.forktail("html", run.path, "-o", f"{name}.html", *flags)
        rows = forktail.query("FROM errors", f"{name}.parquet").rows
        page = payload(name.with_suffix(".html"))["errors"]
        texts = (name.with_suffix(ending).read_text() for ending in (".sarif", ".xml"))
        return [*texts, str(rows), json.dumps(page)]

    for text in outputs():
        assert "token=" in text and SECRET not in text and SECRET[::-1] not in text
    for text in outputs("--keep-secrets"):
        assert SECRET in text and SECRET[::-1] in text


def test_diff_tells_new_errors_from_old_ones(lab, build):
    before = lab.record(stories(build), "null", "twice").path
    after = lab.record(stories(build, "-no-pie"), "check", "null:2").path
    text = printed("diff", before, after, "--html", page := lab.folder / "diff.html")
    assert text.startswith("Errors: 1 new, 1 gone, 1 in both\n  New: SIGABRT: assertion failed")
    assert "\n  Gone: Double free: " in text
    assert any(note.startswith("New: SIGABRT") for note in payload(page)["notes"])
    changes = answer("diff", before, after)["errors"]
    assert [len(changes[side]) for side in ("new", "gone", "kept")] == [1, 1, 1]
    assert forktail.diff_errors(before, after).kept[0].count == 2

    done = lab.forktail("diff", before, after, "--fail-on-error")
    assert done.returncode == 1 and "Failed: 1 new error" in done.stdout
    assert printed("diff", after, after, "--fail-on-error").endswith("Passed: no new error\n")
    assert lab.forktail("diff", after, after, "--view=leaks", "--fail-over=5").returncode == 1


def test_diff_calls_no_error_gone_that_could_not_have_been_seen(lab, build):
    before = lab.record(misuse(build)).path
    after = lab.record(misuse(build), flags=["-q", "--skip", "*"]).path
    done = lab.forktail("diff", before, after, "--fail-on-error")
    assert done.returncode == 1 and "1 not seen again" in done.stdout and "Gone" not in done.stdout


def test_the_fixture_asserts_that_there_are_none(forktail_run, build, tmp_path):
    run = forktail_run([stories(build), "leak", "null"])
    run.assert_no_errors(process="p2")
    with pytest.raises(AssertionError, match=r"(?s)had errors.*null pointer.*nowhere\[6\] = 1"):
        run.assert_no_errors()
    (rules := tmp_path / "meant.supp").write_text("{\nmeant\nForktail:Crash\nfun:null\n}\n")
    run.assert_no_errors(suppressions=rules)
    with pytest.raises(AssertionError, match=r"(?s)Not all could be checked.*only sampled"):
        forktail_run([stories(build)], heap_sample="4K").assert_no_errors()


def test_the_fixture_says_where_a_command_crashed(forktail_run, build):
    with pytest.raises(AssertionError, match=r"(?s)exited with 134.*shop::Sold.*throw shop"):
        forktail_run([misuse(build), "throw"])
