"""Converting only the compilation units that are hit changes no answer."""

from contextlib import closing

import pytest
from symbols.samples import MARK_C, WITH_LINES, build, run, sample_at, symbol_ranges

from forktail.symbols import resolve
from forktail.symbols.elf import ElfFile
from forktail.symbols.excerpt import write_excerpt


def excerpt_of(sample, addresses):
    path = sample.path.with_name("excerpt")
    with closing(ElfFile(str(sample.path))) as elf, path.open("wb") as out:
        return path if write_excerpt(elf, sorted(addresses), out) else None


@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-gz", "-gdwarf-4"])
def test_other_units_are_left_out(tmp_path, cache_folder, flag):
    sample = build(tmp_path, flag)
    units = run("readelf", "--debug-dump=info", excerpt_of(sample, [sample.offset]))
    assert "main.c" in units
    assert "mark.c" not in units
    assert sample.calls() == WITH_LINES
    assert not list(cache_folder.glob("*-table-*")), "the whole file was converted after all"


def test_a_unit_after_a_gap(tmp_path, cache_folder):
    bulk = "".join(f"struct s{n} {{ int a, b, c; }} v{n};\n" for n in range(50))
    sample = build(tmp_path, source=bulk + "void mark(void); int main() { mark(); return 0; }")
    start = symbol_ranges(sample.path)["mark"].start
    (frame,) = resolve(sample.binary, [start]).frames[start]
    assert (frame.function, frame.file, frame.line) == ("mark", str(tmp_path / "mark.c"), 8)
    assert not list(cache_folder.glob("*-table-*"))


def test_no_excerpt_when_every_unit_is_hit(tmp_path):
    sample = build(tmp_path)
    assert excerpt_of(sample, [sample.offset, symbol_ranges(sample.path)["mark"].start]) is None


def test_name_in_a_unit_that_was_left_out(tmp_path):
    bulk = "".join(f"struct s{n} {{ int a, b, c; }} v{n};\n" for n in range(50))
    helper = "void mark(void); volatile int sink; void helper(void) { mark(); sink = 1; }\n"
    (tmp_path / "helper.c").write_text(helper + bulk)
    (tmp_path / "main.c").write_text("void helper(void); int main(void) { helper(); }\n")
    (tmp_path / "mark.c").write_text(MARK_C)
    # What LLVM's LTO does, without needing a linker plugin.
    run("clang", "-g", "-O2", "-c", "-emit-llvm", "main.c", "helper.c", cwd=tmp_path)
    run("llvm-link", "main.bc", "helper.bc", "-o", "both.bc", cwd=tmp_path)
    run("clang", "-O2", "-g", "-gdwarf-aranges", "both.bc", "mark.c", "-o", "app", cwd=tmp_path)
    sample = sample_at(tmp_path / "app")
    assert excerpt_of(sample, [sample.offset])
    assert sample.calls() == [("helper", 1), ("main", 1)]
