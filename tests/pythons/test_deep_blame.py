"""The user's line is found however many of a library's Python frames lie below it."""

import multiprocessing.spawn

from forktail.analysis.blame import at_fault, blamed
from forktail.model.frames import Frame

SCRIPT = """\
import copy
tree = [bytearray(5_000_000)]
for _ in range(50):
    tree = [tree]
twin = copy.deepcopy(tree)
"""


def test_recursion_in_a_library_is_blamed_on_its_caller(lab, own_python, tmp_path):
    script = tmp_path / "deep.py"
    script.write_text(SCRIPT)
    run = lab.record(own_python, "-S", script)

    sites = run.recording.heap(focus="<module>", top=3)
    stack = max((it.stack for it in sites), key=len)
    assert len(stack) > 100
    assert stack[blamed(stack)].line == stack[at_fault(stack)].line == 5
    report = lab.forktail("report", run.path).stdout
    assert "<module> at deep.py:5" in report
    assert "copy.py" not in report

    heap = lab.forktail("heap", run.path, "--top", "3").stdout
    assert "5 | twin = copy.deepcopy(tree)" in heap
    assert heap.count("_deepcopy_list") < 25


def test_the_stub_that_starts_a_worker_is_not_blamed():
    stack = tuple(
        Frame(function, file, 1, file, None, kind="python")
        for function, file in (
            ("spawn_main", multiprocessing.spawn.__file__),
            ("<module>", "<string>"),
        )
    )
    assert blamed(stack) == 0
