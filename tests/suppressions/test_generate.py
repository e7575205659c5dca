import pytest
from suppressions.builders import LIBC, frame, leak

from forktail.analysis.suppressions import generate


def test_one_rule_for_each_chain_of_functions():
    stack = ("f", frame(None, "/usr/lib/libz.so.1.3"), "main", frame(None, LIBC), "_start")
    assert generate([leak(*stack), leak(*stack, kind="possible", id="b2")]) == (
        "{\n"
        "   leak a1 in f\n"
        "   Memcheck:Leak\n"
        "   match-leak-kinds: definite,possible\n"
        "   fun:malloc\n"
        "   fun:f\n"
        "   obj:*/libz.so*\n"
        "   fun:main\n"
        "}\n"
    )
    assert generate([]) == ""


def test_each_rule_matches_its_own_leak_and_no_other(rules):
    leaks = [
        leak(),
        leak("main"),
        leak("f", "main"),
        leak("f", "main", allocator="_Znwm"),
        leak("f", "main", allocator="posix_memalign"),
        leak("f", "g", "main", kind="unfreed"),
        leak("grow", "main", allocator="realloc"),
        leak(frame("__strdup", LIBC), "main"),
        leak(frame("__strdup", LIBC), "f", "main"),
        leak(frame("void ns::put<int>(int)", inlined=True), "f", "main"),
        leak(frame("ns::put(int)", inlined=True), "f", "main"),
        leak(frame("bool operator< <A>(A, A)", inlined=True), "f", "main"),
        leak(frame("app::run::{{closure}}", "/opt/rusty", inlined=True), "h", "main"),
        leak(frame(None, "/opt/odd\nname\udce9 [1]"), "main"),
        leak(*["deep"] * 40, "f", "main"),
        leak(*["deep"] * 40, "g", "main"),
    ]
    for own, rule in zip(leaks, rules(generate(leaks)), strict=True):
        assert [other for other in leaks if rule.matches(other)] == [own]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("grow.part.0", "grow.part.7"),
        ("grow.isra.0", "grow"),
        ("_ZN1AC2Ev", "_ZN1AC1Ev"),
        ("_ZN3app3run17h0123456789abcdefE.llvm.42", "_ZN3app3run17hfedcba9876543210E"),
        ("_RNvCs1a2B3c_3app3run", "_RNvCsZz9_3app3run"),
    ],
)
def test_a_rule_survives_a_rebuild(rules, before, after):
    old, new = (leak(frame("shown", symbol=symbol), "main") for symbol in (before, after))
    (rule,) = rules(generate([old]))
    assert rule.matches(old)
    assert rule.matches(new)


def test_a_rule_stays_within_valgrinds_limit():
    assert generate([leak(*["f"] * 900)]).count("fun:") == 500
