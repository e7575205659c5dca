"""A mistake is refused, with its place, before the program starts."""

import pytest
from tracing.recorder import ALL, trace, values

import forktail
from forktail.errors import LaunchError
from forktail.installation import COLLECTOR, native_file

MISTAKES = [
    ("", 1, "at the end: a field, a number or a string is missing"),
    ("status >= && x", 11, "at '&& x': a field"),
    ("app:* if", 9, "is missing"),
    ("status = 1", 8, "write =="),
    ("a b", 3, "an operator is missing"),
    ("a + 1 > 2", 3, "no arithmetic"),
    ("app:tick i > 1", 4, "GLOB if EXPRESSION"),
    ("a;b if 1", 2, "cannot match an event"),
    ("!a:b if 1", 1, "cannot match an event"),
    ("a && (b || c", 6, "not closed"),
    ("a)", 2, "closes nothing"),
    ('"é" == "b', 8, "string is not closed"),
    ("a /* b", 3, "comment is not closed"),
    (r'a == "\n"', 7, "a backslash"),
    ('a == "\\', 7, "a backslash"),
    ('a == "\x1b[2J"', 7, "control character"),
    ("a == 089", 6, "not a number"),
    ("a == 1.2.3", 6, "not a number"),
    ("a == 0x", 6, "not a number"),
    ("a == 18446744073709551616", 6, "64 bits"),
    ("a[b]", 3, "an index"),
    ("a[-1]", 3, "an index"),
    ("a[1", 4, "] is missing"),
    ("$ctx.vpids == 1", 1, "the contexts are"),
    ("$app.x:y == 1", 1, "the contexts are"),
    ('$ctx.vpid == "1"', 11, "with a number"),
    ('"a"', 1, "only be compared"),
    ('a && "b"', 3, "only be compared"),
    ('!"a"', 1, "only be compared"),
    ("a & 1.5", 3, "an integer"),
    ('a < "b*"', 3, "only with == and !="),
    ('"a*" == "*b"', 6, "only one side"),
    ("(" * 1000, 33, "too deeply"),
    ("~" * 1000, 33, "too deeply"),
    ("1|(" * 16 + "1" + ")" * 16, 49, "too deeply"),
    ("1|" * 50_000 + "1", 1025, "at most 1,024 bytes"),
]


@pytest.mark.parametrize(("text", "column", "words"), MISTAKES, ids=range(len(MISTAKES)))
def test_on_a_device(lab, text, column, words):
    done = lab.run(native_file(COLLECTOR), f"--filter={text}", "touch", "ran")

    assert done.returncode == 125 and not list(lab.folder.iterdir())
    assert f": column {column}, " in done.stderr and words in done.stderr
    assert done.stderr.removesuffix("\n").isprintable()


def test_record_and_python_say_the_same(lab):
    done = lab.forktail("record", "--filter", "a >\n", "--", "touch", "ran")
    with pytest.raises(LaunchError) as refusal:
        forktail.record(["touch", "ran"], filter="a >\n", output=lab.new_path(), cwd=lab.folder)

    said = "--filter 'a > ': column 5, at the end: a field, a number or a string is missing"
    assert (done.returncode, done.stderr) == (125, f"forktail: {said}\n")
    assert str(refusal.value) == said and not list(lab.folder.iterdir())


def test_a_nul_from_python():
    with pytest.raises(LaunchError, match="--filter: an expression cannot have a NUL"):
        forktail.record("true", filter="a\0")


def test_too_many_together(lab):
    with pytest.raises(LaunchError, match="so many selectors, globs and filters"):
        forktail.record("true", filter=["a|" * 400 + "a"] * 3, output=lab.new_path())


@pytest.mark.slow
def test_the_deepest_and_the_longest_work(lab, build, cflags):
    deepest = "0|(" * 14 + "i==2" + ")" * 14
    longest = "||".join(f"i=={number}" for number in range(140, 0, -1)).ljust(1024)
    flags = [*ALL, "--filter", deepest, "--filter", longest]

    assert values(trace(lab, build("filters/tree.c", cflags), flags=flags), "app:tick") == [2] * 4
