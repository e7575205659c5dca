"""A function has one name, inlined or not, and no other function has it."""

import pytest
from support.lab import need
from symbols.samples import MARK_C, NAMESAKES, build, run, sample_at

from forktail.analysis.names import stable_name
from forktail.model.frames import Frame
from forktail.symbols import demangle, resolve

SCOPE = "shop::(anonymous namespace)"
NAMES = [
    f"{SCOPE}::Reader::run()",
    f"{SCOPE}::Writer::run()",
    f"{SCOPE}::Writer::run(unsigned long) const",
    f"{SCOPE}::Writer::run(shop::Box<long> const&, shop::Kind&&, Plain const*)",
    f"{SCOPE}::Writer::run(void (*)(int), short (&) [3], int shop::Box<int>::*)",
    f"{SCOPE}::run<unsigned long, char>(unsigned long, char)",
    "run(unsigned char)",
]

TWICE = """\
extern "C" void mark();
volatile int sink;
template <class F> __attribute__((noipa)) void call(F *f, void (F::*how)() const) { (f->*how)(); }
int main() {
    auto step = []() __attribute__((always_inline)) { mark(); sink = 1; };
    step();
    call(&step, &decltype(step)::operator());
}
"""

CLOSURES = """\
extern "C" { fn mark(); }
#[inline(never)]
fn apart(f: &dyn Fn()) { std::hint::black_box(f)() }
fn main() {
    (|| unsafe { mark(); std::hint::black_box(1); })();
    (|| unsafe { mark(); std::hint::black_box(2); })();
    apart(&|| unsafe { mark(); std::hint::black_box(3); });
}
"""


def cpp(folder, source, *flags, compiler="g++"):
    return build(folder, *flags, compiler=compiler, source=source, name="main.cpp")


def rust(folder, *flags):
    (folder / "mark.c").write_text(MARK_C)
    (folder / "app.rs").write_text(CLOSURES)
    run("gcc", "-O2", "-c", "mark.c", cwd=folder)
    run("rustc", "-g", *flags, "-Clink-arg=mark.o", "-Clink-arg=-lc", "app.rs", cwd=folder)
    return sample_at(folder / "app")


@pytest.mark.parametrize(
    "command",
    [
        "g++",
        "g++ -flto",
        "g++ -gdwarf-4",
        "g++ -gsplit-dwarf",
        "clang++",
    ],
)
def test_inlined_functions_that_no_other_file_can_call(tmp_path, command):
    compiler, *flags = command.split()
    *named, first, second = cpp(tmp_path, NAMESAKES, *flags, compiler=compiler).innermost()

    assert named == NAMES
    assert first != second
    assert all(it.startswith("main::") and "::operator()(int)" in it for it in (first, second))


def test_types_that_are_in_type_units_keep_overloads_apart(tmp_path):
    names = cpp(tmp_path, NAMESAKES, "-fdebug-types-section").innermost()
    assert len(set(names)) == len(names) and names[:3] == NAMES[:3]
    assert not any("void const" in name for name in names)


def test_those_are_the_names_that_the_demangler_gives(tmp_path):
    source = NAMESAKES.replace("always_inline", "noipa")
    sample = cpp(tmp_path, source, "-g0")
    assert sample.innermost()[: len(NAMES)] == NAMES


def test_a_lambda_is_one_function_whether_it_is_inlined_or_not(tmp_path):
    sample = cpp(tmp_path, TWICE)
    chains = resolve(sample.binary, sample.offsets).frames.values()

    assert sorted(chain[0].inlined for chain in chains) == [False, True]
    assert {chain[0].function for chain in chains} == {"main::{lambda()#1}::operator()() const"}


def test_a_lambda_that_moves_is_the_same_in_another_build(tmp_path):
    before, after = cpp(tmp_path / "a", NAMESAKES), cpp(tmp_path / "b", "\n" + NAMESAKES)
    frames = [resolve(it.binary, it.offsets).frames[it.offsets[-1]][0] for it in (before, after)]

    assert frames[0].function != frames[1].function
    assert stable_name(frames[0]) == stable_name(frames[1])


@pytest.mark.parametrize("flags", [["-O"], [], ["-O", "-Csymbol-mangling-version=v0"]])
def test_the_closures_of_one_rust_function(tmp_path, flags):
    assert rust(tmp_path, *flags).innermost() == [f"app::main::{{closure#{n}}}" for n in range(3)]


def test_rust_on_a_machine_without_its_demangler(tmp_path, monkeypatch):
    monkeypatch.setattr(demangle, "_portable_demangler", lambda: lambda name: name)
    assert rust(tmp_path, "-O").innermost() == [f"app::main::{{closure#{n}}}" for n in range(3)]


@pytest.mark.parametrize("command", ["g++ -g1", "clang++ -gline-tables-only"])
def test_a_build_that_has_only_lines(tmp_path, command):
    compiler, flag = command.split()
    names = cpp(tmp_path, NAMESAKES, flag, compiler=compiler).innermost()

    assert len(set(names)) == len(names)
    assert not any("run()" in name for name in names), "its parameters are not known"


def test_a_template_that_is_made_for_two_lambdas(tmp_path):
    source = """extern "C" void mark(); volatile int sink;
        template <class F> struct Holder {
            static __attribute__((always_inline)) void call() { mark(); sink = 1; }
        };
        int main() {
            auto one = [] {}; auto two = [] {};
            Holder<decltype(one)>::call(); Holder<decltype(two)>::call();
        }"""
    first, second = cpp(tmp_path, source).innermost()
    assert first != second and first.startswith("Holder<main::{lambda at 6:")


def test_functions_that_the_linker_folds_into_one(tmp_path):
    need("ld.lld")
    source = """extern "C" void mark(); volatile int sink;
        #define STEP static __attribute__((always_inline)) void step() { mark(); sink = 1; }
        namespace { struct Zebra { STEP }; struct Dog { STEP }; }
        __attribute__((noipa)) void zebra(long) { mark(); sink = 2; }
        __attribute__((noipa)) void ant(long) { mark(); sink = 2; }
        void (*volatile steps[])() = {Zebra::step, Dog::step};
        int main() { Zebra::step(); Dog::step(); ant(1); zebra(1); }"""
    flags = "-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"
    sample = cpp(tmp_path, source, *flags)
    zebra, dog, folded, again = sample.offsets
    frames = {at: it[0] for at, it in resolve(sample.binary, sample.offsets).frames.items()}

    assert "Zebra::step" in frames[zebra].function and "Dog::step" in frames[dog].function
    assert folded == again
    assert (frames[folded].function, frames[folded].line) in [("zebra(long)", 4), ("ant(long)", 5)]


@pytest.mark.parametrize(
    "name", ["main.(*T).clone", "main.cold", "main.main.func1.2", "main.init.0", "main.part"]
)
def test_a_name_in_go_has_no_suffix_to_lose(name):
    assert demangle.go_function_name(name) == name
    assert stable_name(Frame(name, "/src/main.go", 1, "/app", 1)) == name
    assert demangle.go_function_name("grow.part.0.cold") == "grow"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_body_of_a_coroutine(tmp_path, level):
    source = """#include <coroutine>
        extern "C" void mark();
        struct Task { struct promise_type {
            Task get_return_object() { return {}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        }; };
        Task fetch(int) { mark(); co_return; }
        int main() { fetch(1); }"""
    sample = cpp(tmp_path, source, "-std=c++20", level)
    assert (sample.calls()[0], sample.resolve().problem) == (("fetch(int)", 10), None)
