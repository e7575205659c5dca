import os

import pytest
from suppressions.builders import block, frame, leak

from forktail.analysis.suppressions import load
from forktail.errors import InputError

MIXED = """\
# café
{
   the cache
   Addrcheck,Memcheck:Leak
   # kept on purpose
   match-leak-kinds: definite, possible
   fun:malloc

   fun:fill
}
{
   padding
   Memcheck:Param
   write(buf)
   fun:fill
}
{
   counter
   Helgrind:Race
   fun:fill
}
race:fill
interceptor_via_fun:fill
signed-integer-overflow:fill
leak:fill
"""

SAVED_AS = {
    "plain": MIXED.encode(),
    "crlf": MIXED.replace("\n", "\r\n").encode(),
    "cr": MIXED.replace("\n", "\r").encode(),
    "tabs": MIXED.replace("   ", "\t").replace("\n", " \t\n").encode(),
    "no final newline": MIXED.rstrip().encode(),
    **{
        encoding: MIXED.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1")
    },
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_only_leak_rules_load_however_the_file_was_saved(rules, tmp_path, form):
    loaded = rules(SAVED_AS[form])
    assert [(rule.name, rule.line) for rule in loaded] == [("the cache", 3), ("leak:fill", 25)]
    assert {rule.file for rule in loaded} == {str(tmp_path / "rules.supp")}
    assert all(rule.matches(leak("fill")) for rule in loaded)
    assert not any(rule.matches(leak("drain")) for rule in loaded)


@pytest.mark.parametrize("prefix", ["", "==12== "])
def test_rules_are_picked_out_of_a_log(rules, prefix):
    pasted = "".join(prefix + line for line in block("fun:malloc", "fun:f").splitlines(True))
    log = f"==12== 8 bytes lost\n==12==\n{pasted}--12-- note\n==00:00:00:01.250 12== done\n"
    (rule,) = rules(log)
    assert rule.matches(leak("f"))


def test_another_process_may_log_in_the_middle_of_a_rule(rules):
    (rule,) = rules(block("fun:malloc", "==13== HEAP SUMMARY:", "fun:f"))
    assert rule.matches(leak("f"))


def test_undecodable_bytes_match_a_path_and_leave_the_name_printable(rules):
    (rule,) = rules(b"leak:/caf\xe9/")
    assert rule.matches(leak(frame(None, os.fsdecode(b"/caf\xe9/app"))))
    assert rule.name.encode() == b"leak:/caf?/"


def test_files_load_in_order_and_once(tmp_path):
    for name, text in {"a": "leak:x\nleak:x\n", "b": "leak:y\n", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    loaded = load(tmp_path / name for name in ("b", "empty", "a", "b"))
    assert [rule.name for rule in loaded] == ["leak:y", "leak:x", "leak:x"]
    assert len(set(loaded)) == 3


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("\nleek:f", 2, "is not a rule"),
        ("}", 1, "is not a rule"),
        ("leak:", 1, "has no pattern"),
        ("{ name Memcheck:Leak fun:f }", 1, "text after '{'"),
        ("{\nname\nMemcheck:Leak\nfun:f", 1, "never closed"),
        ("{\nname\nMemcheck:Cond\nfun:f\n" + block("fun:f"), 1, "never closed"),
        ("{\n}", 1, "incomplete"),
        ("{\nMemcheck:Leak\nfun:f\n}", 2, "has no name"),
        ("{\nname\nfun:f\n}", 3, "not a tool"),
        ("{\nname\nMemcheck:Leaks\nfun:f\n}", 3, "no error kind 'Leaks'"),
        (block(), 1, "names no frame"),
        (block("..."), 1, "names no frame"),
        (block("match-leak-kinds: lost", "fun:f"), 4, "not a list of leak kinds"),
        (block("match-leak-kinds:", "fun:f"), 4, "not a list of leak kinds"),
        (block("fun:f", "match-leak-kinds: all"), 5, "misplaced"),
        (block("func:f"), 4, "not a frame"),
        (block("fun:"), 4, "has no pattern"),
        (block("src:a.c:ten"), 4, "not a source line"),
    ],
)
def test_a_malformed_rule_is_reported_with_its_line(rules, text, line, cause):
    with pytest.raises(InputError, match=rf"rules\.supp:{line}: .*{cause}.*; \w"):
        rules(text)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent", "no such"), (".", "folder"), ("elf", "binary"), ("elf/below", "cannot read")],
)
def test_an_unusable_file_is_named(tmp_path, name, cause):
    (tmp_path / "elf").write_bytes(b"\x7fELF\2\1\1\0\0\0")
    with pytest.raises(InputError) as caught:
        load([tmp_path / name])
    assert cause in str(caught.value).removeprefix(f"{tmp_path / name}: ").partition(";")[0]
