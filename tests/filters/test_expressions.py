"""What each expression lets through, and that LTTng agrees."""

import os
import re
import shlex

import pytest
from support.lab import need
from tracing.recorder import ALL, trace

# Each with the rows of rows.c that pass.
AS_IN_LTTNG = {
    "status >= 500": "23",
    "status > 200 && status <= 500": "12",
    "status < 404 || 503 == status": "03",
    "status != 0x194 && status != 0764u": "03",
    "small == -1 || -small == 128": "02",
    "!small": "3",
    "small": "012",
    "~small == 0 || +small == 127": "01",
    # Every integer is signed, and has 64 bits.
    "big < 0": "01",
    "big == 18446744073709551615": "0",
    "big >> 63 == 1": "01",
    "small >> 60 == 15": "02",
    "1 << small": "3",
    "id == 0 || 1 << 64 == 0": "0",
    # Precedence.
    "2 & 2 == 2": "0123",
    "1 | 2 ^ 3 & 4 << 1 == 3": "0123",
    "6 ^ 3 & 1 << 1 == 4": "0123",
    "1 == id < 2": "01",
    "3 > id > 0": "012",
    "id == 0 || id == 1 && id == 2": "0",
    "(id == 0 || id == 1) && !(id == 0)": "1",
    "(id && 5) == 5": "123",
    "(id || 5) == 1": "123",
    "id /* first */ == 1": "1",
    # Floats.
    "ratio == .5 || ratio > 17.34e9": "03",
    "ratio == 0": "1",
    "!ratio": "1",
    "ratio != ratio": "2",
    "ratio <= 1 || ratio > 1": "013",
    "-ratio < -0.25": "03",
    "single == -2.5 || single > 1e308": "02",
    "single == 0.1": "",
    "single > 0.1 && single < 0.100001": "1",
    "single > 9.9e-41 && single < 1.1e-40": "3",
    "big == 9007199254740992.0": "2",
    "big < -9.2e18": "1",
    "small < single": "23",
    "id == 0 && (ratio || 0)": "",
    "ratio": "",
    # Strings.
    'path == "/index.html"': "0",
    "path == '/index.html'": "0",
    'path == "/index"': "",
    'path == "/*"': "01",
    'path != "*.html"': "123",
    '"*a*b*" == path': "13",
    'other == "*ab.log"': "3",
    'other == "a**b*g"': "3",
    'other == "*"': "0123",
    'other == ""': "2",
    r'path == "/a\*b"': "1",
    r'path == "/\*"': "",
    r'path == "a;b,%41\\ é"': "3",
    'path == "(null)"': "2",
    "path == other": "0",
    'other < "b" && other >= "/"': "03",
    'start == "xy" || start == "*b"': "13",
    # Arrays and enums.
    "items[0] > 1": "13",
    "items[1] == -2": "0",
    "items[0] || 1": "013",
    "id == 2 || items[0] == 7": "12",
    "state == 5": "13",
    "state < 0": "2",
    # A missing field or a type that does not fit spoils the whole, whatever stands beside it.
    "1 || nothing": "",
    "!nothing": "",
    "1 || path == 1": "",
    'status != "200"': "",
    "1 || ratio & 1": "",
    "path": "",
    "items == 1": "",
    "status[0] == 200": "",
    "path[0] == 47": "",
    # Contexts.
    '$ctx.procname == "ro*"': "0123",
    '$ctx.procname != "rows"': "",
    "$ctx.vpid == $ctx.vtid && $ctx.vpid > 0 && $ctx.cpu_id >= 0": "0123",
}
# LTTng 2.13 reads beyond the sequence in the first, and finds the second always false.
EXPECTED = AS_IN_LTTNG | {"items[3] || 1": "3", "id == 0 || id & 2": "023", r'path != "\""': "0123"}
NAMED = {f"rows:t{number:02}": text for number, text in enumerate(EXPECTED)}


def by_expression(pairs, texts):
    passed = dict.fromkeys(texts, "")
    for name, id in pairs:
        passed[NAMED[name]] += str(id)
    return passed


def test_each_lets_its_rows_through_and_leaves_the_fpu_alone(lab, build, cflags):
    flags = [f"--filter={name} if {text}" for name, text in NAMED.items()]
    run = trace(lab, build("filters/rows.c", cflags, "-lm"), flags=[*ALL, *flags])

    found = [(event.name, event.fields["id"]) for event in run.recording.events()]
    assert by_expression((pair for pair in found if pair[0] in NAMED), EXPECTED) == EXPECTED
    assert [id for name, id in found if name == "rows:t99"] == [0, 1, 2, 3]


@pytest.mark.slow
def test_lttng_lets_the_same_through(root_lab, build):
    need("lttng", "lttng-sessiond", "babeltrace2", "unshare")
    build.need("-llttng-ust")
    program = build("filters/rows.c", "-DWITH_LTTNG", "-llttng-ust", "-lm")
    # In these namespaces it meets no other daemon or program, and nothing outlives it.
    apart = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if root_lab.run(*apart, "true").returncode:
        pytest.skip("this container allows no namespaces")
    output = root_lab.folder / "lttng"
    shared = [(name, text) for name, text in NAMED.items() if text in AS_IN_LTTNG]
    script = [
        *("mount -t tmpfs none /run", "mount -t tmpfs none /dev/shm"),
        *("lttng-sessiond --no-kernel --daemonize", f"lttng create --output {output}"),
        *(f"lttng enable-event -u {name} -f {shlex.quote(text)}" for name, text in shared),
        *("lttng start", f"{program} || :", "lttng destroy", f"babeltrace2 {output}"),
    ]
    env = {"LTTNG_HOME": root_lab.folder, "LTTNG_UST_REGISTER_TIMEOUT": -1}
    done = root_lab.run(*apart, "sh", "-ec", os.linesep.join(script), env=env, errors="replace")

    assert done.returncode == 0, done.stderr
    found = re.findall(r"(rows:t\d+): .*\{ id = (\d)", done.stdout)
    assert by_expression(found, AS_IN_LTTNG) == AS_IN_LTTNG
