"""Places in data get the names and extents that nm gives, and a recording keeps them."""

import shutil
from types import SimpleNamespace

import pytest
from symbols.samples import binary_at, run

from forktail.model.lookup import Lookup
from forktail.recording.load.binaries import BinaryFile
from forktail.recording.stacks.names import Names
from forktail.symbols.demangle import variable_name

SOURCE = """\
long table[100] = {1};
static char tail[1 << 20];
__thread int first = 1, mine[4];
char *next(void) { static int calls; return tail + calls++; }
int main(void) { return *next() + mine[1]; }
"""


@pytest.fixture
def program(tmp_path):
    (tmp_path / "main.c").write_text(SOURCE)
    run("gcc", "-Wl,--build-id", "main.c", "-o", "main", cwd=tmp_path)
    return tmp_path / "main"


def extents(program):
    rows = (row for row in map(str.split, run("nm", "-S", program).splitlines()) if len(row) == 4)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, _, name in rows}


def opened(program, file, places, debug_dirs=()):
    contents = SimpleNamespace(
        binaries={1: BinaryFile(file.path, file.build_id, file.size, file.mtime_ns)},
        variables={id: (1, *place) for id, place in enumerate(places, 1)},
        machine=SimpleNamespace(is_elsewhere=False),
        whole=True,
        rotated=None,
        **{name: {} for name in ("locations", "growth", "python_functions", "interpreters")},
    )
    names = Names(str(program.parent), contents, diagnose=str, built_in_allocator=str)
    names.resolve(Lookup(debug_dirs=list(debug_dirs), sysroot=None, debuginfod=False))
    names.store()
    assert not names.gaps()
    return [names.variable(id) for id in contents.variables]


def test_names_outlast_the_binary(program):
    at, file = extents(program), binary_at(program)
    places = [(at["table"][0], False), (at["table"][24], False), (at["tail"][-1], False)]
    places += [(at["calls.0"][0], False), (at["mine"][4], True), (at["mine"][4], False)]
    found = opened(program, file, places)
    labels = ["table", "table+0x18", "tail+0xfffff", "calls", "mine+0x4"]
    assert [each.label for each in found] == [*labels, f"main+{at['mine'][4]:#x}"]
    assert found[1].whole == found[0] and found[0].size == 800
    program.unlink()
    assert opened(program, file, places) == found


def test_a_stripped_binary_gives_offsets_until_its_symbols_turn_up(program):
    start, debug = extents(program)["tail"][0], program.parent / "elsewhere"
    debug.mkdir()
    shutil.copy(program, debug)
    run("strip", program)
    file, places = binary_at(program), [(start, False), (0, True)]
    assert [it.label for it in opened(program, file, places)] == [
        f"main+{start:#x}",
        "main:tls+0x0",
    ]
    assert [it.label for it in opened(program, file, places, [str(debug)])] == ["tail", "first"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZZN8Registry8instanceEvE1r", "Registry::instance()::r"),
        ("_ZZ3getIiERT_vE4kept", "get<int>()::kept"),
        ("_ZL5table.lto_priv.0", "table"),
        ("_ZN3app5TABLE17h0123456789abcdefE.0", "app::TABLE"),
        ("count.1.lto_priv.0", "count"),
        ("stdout@GLIBC_2.2.5", "stdout"),
    ],
)
def test_spelling(symbol, name):
    assert variable_name(symbol) == name
