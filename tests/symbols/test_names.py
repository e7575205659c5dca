"""Which symbol an address gets, and how it is spelled."""

import pytest
from symbols.samples import MARK_C, UNKNOWN, binary_at, build, run, sample_at, symbol_ranges

from forktail.symbols import demangle, resolve
from forktail.symbols.demangle import function_name

CPP = """\
extern "C" void mark();
volatile int sink;
namespace shop {
template <class T> struct Cart {
    __attribute__((always_inline)) T add(T item) { mark(); sink = 1; return item; }
};
template <class T> __attribute__((noinline)) T buy(T item) { return Cart<T>().add(item); }
}
int main(int argc, char **) { return shop::buy<long>(argc - 1); }
"""

RUST = """\
extern "C" { fn mark(); }
#[inline(always)]
fn inner() { unsafe { mark() } }
#[inline(never)]
fn outer() { inner(); std::hint::black_box(1); }
fn main() { outer(); }
"""


@pytest.mark.parametrize(
    ("symbol", "function"),
    [
        ("plain", "plain"),
        ("_Read", "_Read"),
        ("_Zebra", "_Zebra"),
        ("i", "i"),
        ("main.main", "main.main"),
        ("grow.cold", "grow"),
        ("grow.part.0.isra.0.cold", "grow"),
        ("grow.constprop.12", "grow"),
        ("grow.llvm.1234567", "grow"),
        ("realpath@@GLIBC_2.3", "realpath"),
        ("_Znwm@GLIBCXX_3.4", "operator new(unsigned long)"),
        ("_Z4loadPZ4loadiE14_Z4loadi.Frame.actor", "load(int)"),
        ("_ZN1A4loadEPZNS_4loadEvE18_ZN1A4loadEv.Frame.destroy.cold", "A::load()"),
        ("_Z4loadi.actor", "load(int)"),
        ("_ZNK1A1fEPKc.isra.0", "A::f(char const*) const"),
        ("_Z1fILj1EEPKcv", "f<1u>()"),
        ("_ZN12_GLOBAL__N_11fIiEEjT_", "(anonymous namespace)::f<int>(int)"),
        ("_ZN1AC1IPcEET_S2_", "A::A<char*>(char*, char*)"),
        ("_ZlsIiER1AS1_T_", "operator<< <int>(A&, int)"),
        ("_ZN1AclIiEEvT_", "A::operator()<int>(int)"),
        ("_ZnwIiEPvmT_", "operator new<int>(unsigned long, int)"),
        ("_Z1fIiEPFviEv", "f<int>()"),
        ("_ZZNK1A1fIiEEvvENKUlvE_clEv", "A::f<int>() const::{lambda()#1}::operator()() const"),
        ("_ZThn8_N1A1fEv", "non-virtual thunk to A::f()"),
        ("_ZN4core3ptr13drop_in_place17h1234567890abcdefE.llvm.12", "core::ptr::drop_in_place"),
        ("_ZN13_$LT$a..B$GT$3new17h1234567890abcdefE", "<a::B>::new"),
        ("_RNvCs1234_7mycrate3foo.llvm.9", "mycrate::foo"),
    ],
)
def test_spelling(symbol, function):
    assert function_name(symbol) == function


def test_cpp_without_libstdcpp(monkeypatch):
    monkeypatch.setattr(demangle, "_system_demangler", lambda: lambda name: "")
    assert function_name("_Z3fooIiEvT_.cold") == "foo<int>(int)"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_program(tmp_path, compiler):
    inner, outer = build(tmp_path, compiler=compiler, source=CPP, name="main.cpp").frames()
    assert (inner.function, inner.line) == ("shop::Cart<long>::add(long)", 5)
    assert inner.symbol == "_ZN4shop4CartIlE3addEl"
    assert (outer.function, outer.line) == ("shop::buy<long>(long)", 7)
    assert outer.symbol.startswith("_ZN4shop3buyIlEET_S1_")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_program(tmp_path, flags):
    (tmp_path / "mark.c").write_text(MARK_C)
    (tmp_path / "app.rs").write_text(RUST)
    run("gcc", "-fPIC", "-c", "mark.c", cwd=tmp_path)
    run("rustc", "-g", "-O", "-Clink-arg=mark.o", *flags, "app.rs", cwd=tmp_path)
    assert sample_at(tmp_path / "app").calls() == [("app::inner", 3), ("app::outer", 5)]


def test_cold_part_belongs_to_its_function(tmp_path):
    source = """\
        __attribute__((cold)) void mark(void);
        volatile int sink;
        int main(int argc, char **argv) { if (argc == 1) { mark(); sink = 1; } sink = 2; }
    """
    (frame,) = build(tmp_path, "-freorder-blocks-and-partition", source=source).frames()
    assert (frame.function, frame.symbol, frame.line) == ("main", "main.cold", 3)


def test_public_alias_wins(tmp_path):
    source = """\
        void mark(void);
        volatile int sink;
        __attribute__((noinline)) void __copy(void) { mark(); sink = 1; }
        __attribute__((used, alias("__copy"))) static void cp(void);
        __attribute__((weak, alias("__copy"))) void copy_string(void);
        int main(void) { __copy(); }
    """
    assert build(tmp_path, source=source).calls() == [("copy_string", 3)]


def test_stripped_code_is_not_blamed_on_an_export(tmp_path):
    sample = build(tmp_path, "-Wl,--export-dynamic-symbol=main")
    main = symbol_ranges(sample.path)["main"]
    sample.objcopy("--strip-all")
    frames = resolve(sample.binary, [main.start - 1, main.start, main.stop - 1, main.stop]).frames
    assert [chain[0].function for chain in frames.values()] == [None, "main", "main", None]
    assert sample.calls() == UNKNOWN
    assert sample.resolve().problem is None


def test_nested_symbols(tmp_path):
    (tmp_path / "nest.s").write_text(
        ".text\nwhole: .skip 8\npiece: .skip 8\n.size piece, 8\n.skip 8\n.size whole, 24\n"
    )
    run("gcc", "-shared", "-nostdlib", "nest.s", "-o", "nest.so", cwd=tmp_path)
    offsets = symbol_ranges(tmp_path / "nest.so")["whole"][::8]
    frames = resolve(binary_at(tmp_path / "nest.so"), offsets).frames
    assert [chain[0].function for chain in frames.values()] == ["whole", "piece", "whole"]
