"""Python's frames as they are read and shown: folded, blamed, suppressed and exported."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from exports.readers import Perfetto
from pythons.tools import SCRIPTS, Python, line_of, python_calls
from support.lab import Lab

import forktail

SHOP = SCRIPTS / "shop.py"
ODD_NAME, ODD_FILE = "a;b\nc\x1b[31m</script>", "/odd/\udcff;\n.py"
SECRETS = "a1B2" * 9, "z9Y8" * 5


@pytest.fixture(scope="module")
def studio(workshop):
    folder = workshop / "python-views"
    folder.mkdir()
    return Lab(folder, [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture(scope="module")
def record_shop(studio, own_python):
    env = own_python.extension("shop_native", studio.folder)
    return lambda *arguments: studio.record(own_python, "-S", SHOP, *arguments, env=env)


@pytest.fixture(scope="module")
def shop(record_shop):
    run = record_shop()
    assert run.status == 0, run.stderr
    return run


@pytest.fixture(scope="module")
def unfolded(shop):
    return forktail.open(shop.path, interpreter_frames=True)


@pytest.fixture(scope="module")
def sites(shop):
    return shop.recording.heap(top=20)


def functions(stack):
    return [frame.function for frame in stack]


def lost(recording):
    """Those of the extension."""
    return [it for it in recording.leaks(kinds=["lost"]) if "lose" in functions(it.stack)]


def test_one_line_is_one_site(shop, sites, unfolded):
    place = "Basket.alloc", line_of("shop.py", "one line")
    (site,) = (it for it in sites if python_calls(it.stack)[:1] == [place])
    parts = [it for it in unfolded.heap(focus="Basket.alloc") if python_calls(it.stack)[0] == place]

    assert functions(site.stack[:3]) == ["Basket.alloc", "main", "<module>"]
    assert len({it.allocator for it in parts}) > 1
    assert site.allocations == sum(it.allocations for it in parts)
    assert site.peak_bytes == sum(it.peak_bytes for it in parts)
    rows = shop.recording.site_rows()
    assert sum(rows.allocated_bytes) == shop.recording.usage()[0].allocated_bytes


def test_start_up_keeps_the_interpreters_frames(shop):
    stacks = [it.stack for it in shop.recording.heap(top=300) if not python_calls(it.stack)]
    assert any("Py_InitializeFromConfig" in functions(stack) for stack in stacks)


def test_a_focus_on_what_is_folded_names_the_option(shop, unfolded):
    with pytest.raises(forktail.InputError, match="--interpreter-frames"):
        shop.recording.heap(focus="_PyEval_EvalFrameDefault")
    assert unfolded.heap(focus="_PyEval_EvalFrameDefault", top=1)


def test_python_files_can_be_hidden(shop):
    (site,) = shop.recording.heap(focus="decode", hide=["*/json/*", "_json*"], top=1)
    assert functions(site.stack) == ["decode"]


def test_leaks_keep_their_ids_under_the_option(shop, unfolded):
    block, object = lost(shop.recording)

    assert (block.bytes, block.blocks, object.blocks) == (200_100, 100, 100)
    assert functions(object.stack[:4]) == ["lose_bytes", "lose", "main", "<module>"]
    assert {it.id for it in lost(unfolded)} == {block.id, object.id}
    assert all("_PyEval_EvalFrameDefault" in functions(it.stack) for it in lost(unfolded))


def test_the_summary_blames_the_users_lines(studio, shop):
    text = studio.forktail("report", shop.path).stdout

    assert f"lose_malloc at shop_native.c:{line_of('shop_native.c', 'the block')} < lose <" in text
    assert f"Basket.alloc at shop.py:{line_of('shop.py', 'one line')} < main < <module>" in text
    assert f"decode at shop.py:{line_of('shop.py', 'through json')} < main" in text
    assert shop.gap_codes() == []


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ("fun:malloc\nfun:lose_malloc\n...\nfun:_PyEval_EvalFrameDefault", ["lose_bytes"]),
        ("...\nfun:PyBytes_FromStringAndSize\nfun:lose_bytes", ["lose_malloc"]),
        ("fun:*\nfun:lose_bytes\nfun:lose", ["lose_malloc"]),
        ("fun:*\nfun:lose_bytes", ["lose_malloc", "lose_bytes"]),
        (f"...\nsrc:shop.py:{line_of('shop.py', 'loses a block')}", ["lose_bytes"]),
        ("leak:^PyBytes_FromStringAndSize$", ["lose_malloc"]),
        ("leak:^lose$", []),
        ("leak:shop.py", []),
    ],
)
def test_rules_see_both_kinds_of_frame(shop, tmp_path, rule, left):
    path = tmp_path / "rules"
    path.write_text(rule if rule.startswith("leak:") else f"{{\nit\nMemcheck:Leak\n{rule}\n}}\n")
    failing = forktail.check_leaks(shop.recording, suppressions=path).failing

    assert [it.stack[0].function for it in failing if "lose" in functions(it.stack)] == left


def test_a_rule_of_native_frames_passes_over_pythons(shop, unfolded, tmp_path):
    leak = lost(unfolded)[0]
    native = [frame for frame in leak.stack if frame.kind != "python"][:12]
    lines = "\n".join(f"fun:{frame.function or '???'}" for frame in native)
    (tmp_path / "rules").write_text(f"{{\nit\nMemcheck:Leak\nfun:malloc\n{lines}\n}}\n")

    assert python_calls(leak.stack[:12])
    check = forktail.check_leaks(shop.recording, suppressions=tmp_path / "rules")
    assert leak.id in [it.id for it in check.suppressed]


@pytest.mark.slow
def test_a_crash_and_generated_rules_in_another_run(studio, shop, record_shop, tmp_path):
    crashed, rules = record_shop("--crash"), tmp_path / "rules"
    (error,) = crashed.recording.errors()
    (whole,) = forktail.open(crashed.path, interpreter_frames=True).errors()

    assert functions(error.stack[:3]) == ["crash", "main", "<module>"]
    assert whole.id == error.id and "PyObject_Repr" in functions(whole.stack)
    assert [it.id for it in lost(crashed.recording)] == [it.id for it in lost(shop.recording)]

    for_leaks = studio.forktail("leaks", shop.path, "--gen-suppressions").stdout
    rules.write_text(
        for_leaks + studio.forktail("errors", crashed.path, "--gen-suppressions").stdout
    )
    assert "fun:lose\n" in for_leaks and "PyEval" not in rules.read_text()
    assert forktail.check_leaks(shop.recording, suppressions=rules).passed
    assert forktail.check_errors(crashed.recording, suppressions=rules).passed


def test_odd_names_stay_text(studio, shop, sites):
    innermost = {(it.stack[0].function, it.stack[0].file) for it in sites}
    text = studio.forktail("heap", shop.path, "--top", "8").stdout

    assert {(ODD_NAME, ODD_FILE), ("<lambda>", "<string>")} <= innermost
    assert r"a;b\nc\x1b[31m</script>" in text and "\x1b" not in text


def export(recording, folder, name, **options):
    forktail.export(recording, folder / name, **options)
    data = (folder / name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    assert not any(secret.encode() in data for secret in SECRETS)
    return data


def test_folded_stacks_tell_files_apart(shop, tmp_path):
    lines = export(shop.recording, tmp_path, "out.folded", view="peak").decode().splitlines()
    stacks = [line.rpartition(" ")[0].split(";")[1:] for line in lines]

    assert ["<module> (shop.py)", "main (shop.py)", "Basket.alloc (shop.py)"] in stacks
    assert sum(int(line.split()[-1]) for line in lines) == shop.recording.usage()[0].peak_bytes


@pytest.mark.parametrize("name", ["out.pb.gz", "out.speedscope.json"])
def test_profiles(shop, tmp_path, name):
    assert b"Basket.alloc" in export(shop.recording, tmp_path, name, view="peak")


@pytest.mark.slow
def test_perfetto_and_parquet(shop, tmp_path):
    export(shop.recording, tmp_path, "out.pftrace")
    trace = Perfetto(tmp_path / "out.pftrace")
    dumps = [dump for _, packet in trace.dumps for dump in packet.process_dumps]
    peak = [each for dump in dumps if dump.heap_name == "peak" for each in dump.samples]
    largest = max(peak, key=lambda each: each.self_allocated)
    assert trace.stack(largest.callstack_id)[-2:] == ["main", "Basket.alloc"]

    forktail.export(shop.recording, tmp_path / "tables", "parquet")
    sql = "select distinct kind, file from frames where function = 'Basket.alloc'"
    assert forktail.query(sql, tmp_path / "tables").rows == [("python", str(SHOP))]


@pytest.mark.slow
def test_reports_for_ci(shop, tmp_path):
    results = json.loads(export(shop.recording, tmp_path, "out.sarif"))["runs"][0]["results"]
    frames = [each["location"] for each in results[0]["stacks"][0]["frames"]]
    junit = ElementTree.fromstring(export(shop.recording, tmp_path, "out.xml"))

    assert frames[1]["physicalLocation"]["region"]["startLine"] == line_of("shop.py", "a block")
    assert "shop.py" in "".join(junit.itertext())


@pytest.mark.slow
def test_sql_and_json(studio, shop):
    sql = """select kind, count(*) as n from sites join frames using (stack_id)
             where depth = 0 and (function = 'Basket.alloc' and line = {} or function like 'a;b%')
             group by kind""".format(line_of("shop.py", "one line"))  # fmt: skip
    leaks = "select count(*) as n from leaks where bytes = 200100"
    frame = studio.json("heap", shop.path, "--top", "1")["sites"][0]["stack"][0]

    assert studio.json("query", sql, shop.path)["rows"] == [{"kind": "python", "n": 2}]
    assert studio.json("query", leaks, shop.path)["rows"] == [{"n": 1}]
    assert (frame["kind"], frame["module"], frame["offset"]) == ("python", str(SHOP), None)
    assert frame["in_interpreter"] is False


@pytest.mark.slow
def test_two_runs_do_not_differ(studio, shop, record_shop):
    done = studio.forktail("diff", shop.path, record_shop().path, "--fail-over", "5")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_a_line_that_hoards_is_one_growing_site(studio, own_python):
    recording = studio.record(own_python, "-S", SCRIPTS / "hoarder.py").recording
    (site,) = (it for it in recording.growth() if it.shape == "growing")

    assert python_calls(site.stack) == [("<module>", line_of("hoarder.py", "hoards"))]
    assert site.end_bytes > 600_000


@pytest.mark.slow
def test_names_are_qualified_and_outlive_the_source(studio, few_pythons, tmp_path):
    script = shutil.copy(SCRIPTS / "scopes.py", tmp_path)
    run = studio.record(few_pythons, "-S", script)
    assert run.gap_codes() == []
    os.unlink(script)
    sites = forktail.open(run.path).heap(top=9)
    callers = sorted(it.stack[1].function for it in sites if it.stack[0].function == "keep")

    local = "Outer.Inner.method.<locals>.local"
    comprehension = local if few_pythons.version >= (3, 12) else f"{local}.<locals>.<listcomp>"
    assert callers == sorted([comprehension, f"{local}.<locals>.<lambda>", "declared"])


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/usr/bin/python3", sys.executable], ids=["system", "own"])
def test_a_program_with_the_interpreter_linked_in_keeps_its_frames(studio, path):
    python = Python(path)
    archive = Path(python.config["LIBPL"], python.config["LIBRARY"])
    if not archive.exists():
        pytest.skip("this Python has no static library")
    libraries = " ".join(python.config[name] for name in ("MODLIBS", "LIBS", "SYSLIBS")).split()
    host = studio.folder / "host"
    flags = ["-g", "-DHOST", "-no-pie", "-rdynamic", "-I", python.include, "-o", host]
    libraries = [each for each in libraries if each.startswith("-l")]
    subprocess.run(["cc", *flags, SCRIPTS / "shop_native.c", archive, *libraries], check=True)

    script = (
        "import shop_native\ndef lose():\n for _ in range(9): shop_native.lose_malloc()\nlose()"
    )
    run = studio.record(host, script)
    (leak,) = lost(run.recording)
    names = functions(leak.stack)
    assert names[: names.index("main")] == ["lose_malloc", "lose", "<module>", "run_script"]


@pytest.mark.slow
def test_an_old_python_is_a_gap_that_passes_the_gate(studio):
    found = sorted(Path.home().glob(".pyenv/versions/3.[6-9].*/bin/python"))
    if not (old := shutil.which("python3.9", path="/usr/bin") or next(iter(found[-1:]), None)):
        pytest.skip("no Python before 3.10 is installed")
    run = studio.record(old, "-S", "-c", "pass", flags=["--fail-on-leak"])

    assert (run.status, run.gap_codes()) == (0, ["unknown-version"])
    assert "use CPython 3.10 to 3.15" in run.stderr


@pytest.mark.slow
def test_a_free_threaded_build_says_what_is_missing(studio, free_threaded_python):
    run = studio.record(free_threaded_python, "-S", "-c", "pass", flags=[])

    assert run.gap_codes() == ["python-allocator"]
    assert "Heap partly recorded" in run.stderr and "free-threaded" in run.stderr


@pytest.mark.slow
def test_a_python_function_is_not_taken_for_an_allocator(studio, own_python):
    script = "import mmap, os\ndef my_malloc(): return mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)\n"
    run = studio.record(own_python, "-S", "-c", script + "kept = my_malloc(); os._exit(0)")

    assert "my_malloc" in functions(run.recording.mappings()[0].stack)
    assert run.gap_codes() == []
