import importlib.util
import json
import re
import shutil
import sys
import zlib
from pathlib import Path

import pytest

import forktail

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "fleet.md"
SQL = re.search(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
ODD = "run 1%=ü'[*]"


def copy(recording, folder):
    """As if it had been made on the host that its folder is named after."""
    shutil.copytree(recording.path, folder)
    for file in (folder / "metadata.copy", folder / "trace" / "metadata"):
        text = file.read_bytes().rpartition(b"/* crc32 ")[0]
        text = re.sub(rb'hostname = ".*?"', b'hostname = "%s"' % folder.parent.name.encode(), text)
        file.write_bytes(text + b"/* crc32 %08x */\n" % zlib.crc32(text))
    return folder


@pytest.fixture(scope="module")
def relay(tmp_path_factory, service, later):
    folder = tmp_path_factory.mktemp("relay")
    for recording, name in ((service, "a/run"), (later, f"a/{ODD}"), (later, "b/run")):
        copy(recording, folder / name)
    return folder


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, relay):
    folder = tmp_path_factory.mktemp("export") / "fleet"
    assert forktail.export(relay, folder, "parquet").totals["recordings"] == 3
    return folder


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def check_answer(rows):
    """One leak, of two builds, on two hosts."""
    first = {name: rows[0][name] for name in ("function", "hosts", "recordings", "lost_bytes")}
    assert first == {"function": "lose_receipts", "hosts": 2, "recordings": 3, "lost_bytes": 26000}
    assert len(rows) == 1


def test_the_manuals_query_on_a_relays_folder_and_on_its_export(relay, fleet):
    assert (fleet / "leaks/host=b/recording=run/rows.parquet").is_file()
    for place in (relay, fleet):
        check_answer(list(forktail.query(SQL, place)))
        keys = forktail.query("SELECT host, recording FROM recordings", place).rows
        assert sorted(keys) == [("a", "run"), ("a", ODD), ("b", "run")]


def test_an_export_is_added_to_and_never_doubled(relay, fleet, later, tmp_path):
    out = shutil.copytree(fleet, tmp_path / "fleet")
    forktail.export([relay / "b" / "run", copy(later, tmp_path / "c" / "run")], out, "parquet")
    sql = "SELECT host, sum(bytes) FROM leaks WHERE kind = 'lost' GROUP BY 1 ORDER BY 1"
    assert forktail.query(sql, out).rows == [("a", 16000), ("b", 10000), ("c", 10000)]


def test_a_namesake_replaces_nothing_and_the_rest_is_not_written(fleet, service, tmp_path):
    before = listing(fleet)
    folders = [copy(service, tmp_path / host / "run") for host in ("c", "b")]
    with pytest.raises(forktail.InputError, match="another recording called run from b"):
        forktail.export(folders, fleet, "parquet")
    assert listing(fleet) == before


def test_a_move_that_fails_takes_back_the_others(relay, fleet, later, tmp_path):
    out = shutil.copytree(fleet, tmp_path / "fleet")
    (out / "sites" / "host=c").write_text("in the way")
    before = listing(out)
    with pytest.raises(forktail.InputError, match="cannot write"):
        forktail.export([relay / "b", copy(later, tmp_path / "c" / "run")], out, "parquet")
    assert listing(out) == before


def test_a_recording_that_cannot_be_read_is_a_gap(lab, later):
    copy(later, lab.folder / "relay" / "a" / "good")
    (lab.folder / "relay" / "b" / "bad").mkdir(parents=True)
    (lab.folder / "relay" / "b" / "bad" / "metadata.copy").write_text("junk")
    done = lab.forktail("query", "SELECT host, recording, code FROM gaps", "relay", "--json")
    assert done.returncode == 1
    assert {"host": "b", "recording": "bad", "code": "damaged"} in json.loads(done.stdout)["rows"]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_manuals_query_on_spark(lab, fleet):
    if not importlib.util.find_spec("pyspark"):
        pytest.skip("optional: needs Java, and pip install '.[spark]'")
    script = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    script += """
import json, os
names = [row.recording for row in spark.table("stacks").select("recording").distinct().collect()]
tables = {name: len(spark.read.parquet(f"fleet/{name}").collect()) for name in os.listdir("fleet")}
print(json.dumps([[row.asDict() for row in answer.collect()], sorted(names), tables]))
"""
    (lab.folder / "fleet").symlink_to(fleet)
    (lab.folder / "leaks.sql").write_text(SQL)
    local = "--master local[1] --conf spark.ui.enabled=false pyspark-shell"
    env = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_SUBMIT_ARGS": local, "LC_ALL": "C.UTF-8"}
    done = lab.run(sys.executable, "-c", script, env=env, timeout=500)
    assert done.returncode == 0, done.stderr
    rows, names, tables = json.loads(done.stdout.splitlines()[-1])
    check_answer(rows)
    assert names == ["run", ODD]
    for name, count in tables.items():
        assert forktail.query(f"SELECT count(*) FROM {name}", fleet).rows == [(count,)]
