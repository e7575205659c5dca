import itertools
import re

import pytest
from suppressions.builders import LIBC, block, frame, leak

PARSE = frame("ns::parse(int)", file="/src/parse.cc", line=7, symbol="_ZN2ns5parseEi")
SAMPLE = leak(PARSE, frame(None, "/usr/lib/libz.so.1"), "run", "main", frame(None, LIBC))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("fun:malloc", True),
        ("fun:calloc", False),
        ("fun:_ZN2ns5parseEi", False),
        ("fun:malloc|fun:_ZN2ns5parseEi", True),
        ("fun:malloc|fun:ns::parse(int)", True),
        ("fun:malloc|fun:ns::parse", True),
        ("fun:malloc|fun:parse", False),
        ("fun:?alloc|fun:*parse*|fun:*|fun:run", True),
        ("fun:malloc|fun:run", False),
        ("...|fun:run|fun:main|fun:(below main)|...", True),
        ("...|fun:main|...|fun:run", False),
        ("...|fun:main|obj:*|obj:*", False),
        ("...|obj:*/libz.so.?|fun:run", True),
        ("...|obj:/lib/libz.so.1", True),
        ("...|obj:libz.so.1", False),
        ("...|fun:*.part.0", False),
        ("obj:/opt/vg/vgpreload_memcheck-arm64-linux.so|obj:/opt/app", True),
        ("fun:malloc|src:parse.cc", True),
        ("fun:malloc|src:pa*.cc:7", True),
        ("fun:malloc|src:parse.cc:70", False),
    ],
)
def test_valgrind_frames(rules, lines, expected):
    (rule,) = rules(block(*lines.split("|")))
    assert rule.matches(SAMPLE) is expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("parse", True),
        ("^parse", False),
        ("^ns::*(int)$", True),
        ("^ru$", False),
        ("r?n", False),
        ("[r]un", False),
        ("src/parse.cc", True),
        ("libz.so", True),
        ("libz.so$", False),
        ("^malloc$", True),
        ("parse*run", False),
        (" parse", False),
        ("^$", False),
        ("^run*$", True),
        ("run$ and the rest", True),
        ("t)$", True),
        (".c$", False),
    ],
)
def test_sanitizer_patterns(rules, pattern, expected):
    (rule,) = rules(f"leak:{pattern}")
    assert rule.matches(SAMPLE) is expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("definite", "lost unfreed"),
        ("reachable,indirect", "indirect reachable unfreed"),
        ("all", "lost indirect possible reachable unfreed"),
        ("none", "unfreed"),
    ],
)
def test_leak_kinds(rules, words, expected):
    (rule,) = rules(block(f"match-leak-kinds: {words}", "fun:malloc"))
    kinds = ["lost", "indirect", "possible", "reachable", "unfreed"]
    assert [kind for kind in kinds if rule.matches(leak("f", kind=kind))] == expected.split()


@pytest.mark.parametrize(
    ("allocator", "lines", "expected"),
    [
        ("realloc", "fun:malloc|fun:realloc", True),
        ("realloc", "fun:malloc", True),
        ("malloc", "fun:realloc", False),
        ("posix_memalign", "fun:memalign|fun:posix_memalign", True),
        ("aligned_alloc", "fun:memalign", True),
        ("_Znwm", "fun:_Znwj", True),
        ("_Znwm", "fun:_Znam", False),
        ("_ZnamRKSt9nothrow_t", "fun:operator new[](unsigned long, std::nothrow_t const&)", True),
        ("mallocx", "fun:mallocx", True),
    ],
)
def test_the_allocator_as_valgrind_shows_it(rules, allocator, lines, expected):
    (rule,) = rules(block(*lines.split("|"), "fun:f"))
    assert rule.matches(leak("f", allocator=allocator)) is expected


@pytest.mark.parametrize(
    ("written", "seen", "expected"),
    [
        ("strdup", frame("__GI___strdup", LIBC), True),
        ("__strdup", frame("strdup", LIBC), True),
        ("strdup", frame("__strdup"), False),
        ("strdup", frame("__strndup", LIBC), False),
        ("fopen@@GLIBC_2.2.5", frame("_IO_new_fopen", LIBC), True),
        ("pthread_create@@GLIBC_2.*", frame("__pthread_create_2_1", LIBC), True),
        ("clone", frame("__clone3", LIBC), True),
        ("grow.part.3", frame("grow.isra.0"), True),
        ("grow", frame("grow.constprop.0.cold"), True),
        ("_ZN1AC1Ev", frame("A::A()", symbol="_ZN1AC2Ev"), True),
        ("get", frame("(anonymous namespace)::A<int (*)()>::get() const", inlined=True), True),
        ("put<long int>", frame("void ns::put<long>(long)", inlined=True), True),
        ("operator()", frame("f(int)::{lambda()#1}::operator()() const", inlined=True), True),
        ("operator<<", frame("A::operator<<(int)", inlined=True), True),
        ("operator==<char>", frame("bool std::operator==<char>(A, A)", inlined=True), True),
        ("_ZN9$LT$a..part..A$GT$1fE", frame("g", symbol="_ZN9$LT$a..part..B$GT$1gE"), False),
        ("UnknownInlinedFun", frame("f", inlined=True), True),
        ("UnknownInlinedFun", frame("f"), False),
    ],
)
def test_other_names_of_a_function(rules, written, seen, expected):
    (rule,) = rules(block("fun:malloc", f"fun:{written}"))
    assert rule.matches(leak(seen)) is expected


def test_only_inlined_frames_of_libc_may_be_left_out(rules):
    (rule,) = rules(block("fun:malloc", "fun:f"))
    assert rule.matches(leak(frame("helper", LIBC, inlined=True), "f"))
    assert not rule.matches(leak(frame("helper", inlined=True), "f"))


def test_every_short_rule_agrees_with_a_regular_expression(rules):
    shapes = ["".join(shape) for shape in itertools.product("ab.", repeat=4)]
    steps = {"a": "fun:a", "b": "fun:b", ".": "..."}
    loaded = rules("".join(block("fun:malloc", *map(steps.get, shape)) for shape in shapes))
    for size in range(1, 6):
        for stack in itertools.product("ab", repeat=size):
            expected = [bool(re.match(s.replace(".", ".*"), "".join(stack))) for s in shapes]
            assert [rule.matches(leak(*stack)) for rule in loaded] == expected


@pytest.mark.timeout(10)
def test_many_wildcards_do_not_blow_up(rules):
    stars = "*a" * 40 + "*b"
    text = block("fun:malloc", "fun:a", *["...", "fun:a"] * 40, "fun:malloc")
    loaded = rules(text + block("...", f"fun:{stars}") + f"leak:{stars}")
    deep = leak(*["a"] * 200, "b" + "a" * 500)
    assert [rule.matches(deep) for rule in loaded] == [False] * 3
