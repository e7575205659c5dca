"""Valgrind is the reference for what each verdict means."""

from collections import Counter
from xml.etree import ElementTree

import pytest
from heap.tallies import clean
from support.lab import need

pytestmark = pytest.mark.slow

KINDS = {
    "Leak_DefinitelyLost": "lost",
    "Leak_IndirectlyLost": "indirect",
    "Leak_PossiblyLost": "possible",
    "Leak_StillReachable": "reachable",
}
OPTIONS = [
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    "--leak-check=full",
    "--show-leak-kinds=all",
    "--undef-value-errors=no",
    "--read-inline-info=no",
    "--xml=yes",
    "--xml-file=valgrind-%p.xml",
]
MODES = [
    "structures",
    "interiors",
    "places",
    "deep_exit",
    "deep_errx",
    "deep_bare_exit",
    "exit_in_thread",
    "main_leaves_first",
    "cleanup",
    "return",
]


def by_valgrind(lab, *command):
    """For each process, in order of pid: blocks by kind and size."""
    need("valgrind")
    assert lab.run("valgrind", *OPTIONS, *command).returncode == 0
    reports = [ElementTree.parse(path) for path in lab.folder.glob("valgrind-*.xml")]
    reports.sort(key=lambda report: int(report.findtext("pid")))
    return [tally(report) for report in reports]


def tally(report):
    found = Counter()
    for error in report.iter("error"):
        blocks = int(error.findtext("xwhat/leakedblocks"))
        size = int(error.findtext("xwhat/leakedbytes"))
        text = error.findtext("xwhat/text").replace(",", "")
        if " direct " in text:  # "300 (100 direct 200 indirect) bytes"
            size = int(text.split("(")[1].split()[0])
        kind = KINDS[error.findtext("kind")]
        # libc holds a thread's table of TLS blocks by its middle, and is sure to free it.
        if any(name.text == "_dl_allocate_tls" for name in error.iter("fn")):
            kind = "reachable"
        found[kind, size // blocks] += blocks
    return found


def by_forktail(run, process=None):
    found = Counter()
    for leak in run.recording.leaks(process):
        # The agent has TLS, so each thread's table of TLS blocks has one entry more.
        is_table = leak.allocator == "calloc" and "/ld-" in leak.stack[0].module
        found[leak.kind, leak.bytes // leak.blocks - 16 * is_table] += leak.blocks
    return found


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("mode", MODES)
def test_verdicts_equal_valgrinds(lab, build, mode, level):
    program = build("heap/shapes.cpp", level)
    (expected,) = by_valgrind(lab, program, mode)
    if mode == "places":  # valgrind takes the TLS of an ended thread for a root
        expected["lost", 301] = expected.pop(("reachable", 301))

    assert by_forktail(clean(lab.record(program, mode))) == expected


def test_a_childs_verdicts_are_valgrinds_less_what_it_inherited(lab, build):
    program = build("heap/shapes.cpp", "-O2")
    run = clean(lab.record(program, "forked"))

    parent, child = by_valgrind(lab, program, "forked")
    assert (by_forktail(run, "p1"), by_forktail(run, "p2")) == (parent, child - parent)
