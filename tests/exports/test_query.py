import csv
import io
import json
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from ctf import builder
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.sql.schema import TABLES

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "query.md"
TOTALS = """SELECT
    (SELECT sum(cpu_ns) FROM samples) AS cpu,
    (SELECT sum(wait_ns) FROM waits) AS "off-cpu",
    (SELECT sum(allocated_bytes) FROM sites) AS allocated,
    (SELECT sum(peak_bytes) FROM sites) AS peak,
    (SELECT sum(bytes) FROM leaks WHERE kind != 'reachable') AS leaks"""


@pytest.fixture
def trace(tmp_path):
    """With no clock, and with names that are no identifiers."""
    fields = "u64 big; string text; enum : u8 { ON = 1 } state; u8 Text; u8 host; u8 pair[2];"
    event = f'event {{ name = "it\'s \\"odd\\""; fields := struct {{ {fields} }}; }};'
    row = struct.pack("<Q", 2**64 - 1) + b"caf\xe9 \\udce9\0" + bytes([1, 2, 3, 4, 5])
    builder.write(tmp_path / "plain", builder.tsdl(event), stream=row * 3)
    return tmp_path / "plain"


def test_the_tables_have_the_reported_totals_in_parquet_too(service, reported, tmp_path):
    assert list(forktail.query(TOTALS, service)) == [reported]
    forktail.export(service, tmp_path / "out", "parquet")
    assert list(forktail.query(TOTALS, tmp_path / "out")) == [reported]


def test_frames_are_those_of_the_json(service):
    leak = service.leaks(kinds=["lost"])[0]
    sql = """SELECT function, file, line, module, address FROM leaks JOIN frames USING (stack_id)
             WHERE id = ? AND process = ? ORDER BY depth"""
    rows = forktail.query(sql, service, parameters=[leak.id, leak.process]).rows
    assert [row[1:] for row in rows] == [(f.file, f.line, f.module, f.offset) for f in leak.stack]
    sql = "SELECT function, functions FROM leaks JOIN stacks USING (stack_id) WHERE bytes = 3000"
    assert forktail.query(sql, service).rows == [("lose_receipts", [row[0] for row in rows])] * 2


def test_a_stacks_id_holds_from_one_query_to_the_next(service):
    ((id,),) = forktail.query(
        "SELECT DISTINCT stack_id FROM leaks WHERE bytes = 3000", service
    ).rows
    sql = f"SELECT function FROM frames WHERE stack_id = {id} AND depth = 0"
    assert forktail.query(sql, service).rows == [("lose_receipts",)]
    sql = "SELECT function FROM stacks ANTI JOIN leaks USING (stack_id)"
    assert ("churn",) in forktail.query(sql, service).rows


def test_events_are_in_order_and_have_their_process(service):
    rows = forktail.query("SELECT time_ns, name, fields FROM events", service).rows
    assert rows == [(each.time_ns, each.name, each.fields) for each in service.events()]
    rows = forktail.query('SELECT process, worker, big - 1, path FROM "app:done"', service).rows
    assert rows == [(p.id, n, 2**64 - 2, "/a") for n, p in enumerate(service.tree("worker"))]


def test_any_ctf_trace(trace):
    (row, *rest) = forktail.query('SELECT * FROM "it\'s ""odd"""', trace)
    assert len(rest) == 2 and row == {
        "host": "unknown",
        "recording": "plain",
        "time_ns": None,
        "process": None,
        "big": 2**64 - 1,
        "text": "caf\\xe9 \\udce9",
        "state": {"value": 1, "labels": ["ON"]},
        "Text_": 2,
        "host_": 3,
        "pair": [4, 5],
        "context": {},
    }
    with pytest.raises(forktail.InputError, match="plain CTF trace has no leaks"):
        forktail.query("SELECT count(*) FROM leaks", trace)


@pytest.mark.parametrize("times", [(1, 2**63), (2**63, 2**63 + 1)])
def test_a_time_that_sql_cannot_hold_is_refused_by_its_cause(tmp_path, times):
    metadata = builder.tsdl("""clock { name = far; freq = 1000000000; };
        stream { event.header := struct {
            integer { size = 64; align = 8; map = clock.far.value; } timestamp; }; };
        event { name = tick; fields := struct { u8 n; }; };""")
    builder.write(tmp_path, metadata, stream=b"".join(struct.pack("<QB", at, 1) for at in times))
    with pytest.raises(forktail.InputError, match=r"9,223,372,036,854,775,808 ns, .* 1678 to 2261"):
        forktail.query("FROM events", tmp_path)


def test_damage_is_a_finding_and_the_rest_is_read(lab, trace):
    (trace / "stream").write_bytes((trace / "stream").read_bytes()[:-3])
    done = lab.forktail("query", "SELECT count(*) AS n FROM events", trace, "--csv")
    assert (done.returncode, done.stdout) == (1, "n\n2\n") and "gap: damaged: stream" in done.stderr
    done = lab.forktail("export", trace, "-o", "a.pftrace")
    assert done.returncode == 1 and "wrote a.pftrace: 2 events" in done.stderr


def test_the_three_outputs(lab, service):
    sql = (
        "SELECT process, name, pid - pid - 1 AS n, exit_signal FROM processes WHERE parent IS NULL"
    )
    assert lab.forktail("query", sql, service.path).stdout.splitlines() == [
        "process  name      n  exit_signal",
        "-------  -------  --  -----------",
        "p1       service  -1",
    ]
    text = lab.forktail(
        "query", "-", service.path, "--format", "csv", input=f"\ufeff{sql};\r\n"
    ).stdout
    assert list(csv.reader(io.StringIO(text)))[1] == ["p1", "service", "-1", ""]
    document = json.loads(lab.forktail("query", "--json", sql, cwd=service.path).stdout)
    assert document["rows"] == [{"process": "p1", "name": "service", "n": -1, "exit_signal": None}]
    assert (document["schema"], document["recorded"]) == (1, list(service.recorded))


def test_what_was_not_recorded_is_not_an_empty_table(service, later, tmp_path):
    forktail.export(later, tmp_path / "a.parquet")
    for place in (later, tmp_path / "a.parquet"):
        with pytest.raises(forktail.InputError, match="--cpu was not recorded"):
            forktail.query("SELECT count(*) FROM samples", place)
    for rest in ("WHERE tid = 1", "JOIN stacks USING (stack_id)", "JOIN processes USING (process)"):
        with pytest.raises(forktail.InputError, match="--cpu was not recorded"):
            forktail.query(f"FROM samples {rest}", later)
    assert forktail.query("SELECT count(*) AS samples FROM processes", later).rows == [(3,)]
    assert forktail.query("FROM samples LIMIT 1", service, later).notes == [
        "1 of 2 did not record samples"
    ]


@pytest.mark.slow
def test_ctrl_c_ends_a_long_query_and_leaves_no_files(lab, later):
    sql = "COPY (SELECT 1) TO 'begun.csv'; SELECT sum(hash(range)) FROM range(100_000_000_000)"
    options = lab.options(env={"TMPDIR": lab.folder}, stderr=subprocess.PIPE)
    # A shell's background job, as pytest may be, starts with the signal ignored.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([FORKTAIL, "query", sql, later.path], **options) as child:
        try:
            wait_until((lab.folder / "begun.csv").exists)
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert (child.wait(10), child.stderr.read().strip()) == (130, "")
        finally:
            child.kill()
    assert [path.name for path in lab.folder.iterdir()] == ["begun.csv"]


def test_duckdb_fetches_no_extension(later):
    sql = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert forktail.query(sql, later).rows == [("false",)] * 2


def test_the_manual_has_every_column():
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", MANUAL.read_text(), re.MULTILINE)
    documented = {name: set(re.findall(r"`(\w+)`", columns)) for name, columns in rows}
    assert all(documented[name] >= set(table.columns) for name, table in TABLES.items())


def test_the_manuals_queries_give_rows(service):
    statements = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert statements and all(forktail.query(each, service).rows for each in statements)
