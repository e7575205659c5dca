"""Whose verdicts stand, where packets are missing. Real recordings cannot be made to lose one."""

import pytest

from forktail.recording.heap import ImageHeap


def verdicts(size):
    rows = {"site": [1], "kind": [0], "bytes": [size], "blocks": [1], "held": [], "holder": []}
    return "verdicts", {"count": 1, **rows}


def scan(rows, at, cause=""):
    return "heap_scan", {"at": at, "cause": cause, "verdict_count": rows}


def end(rows=None):
    return "image_end", {"scanned": rows is not None, "verdict_count": rows or 0}


@pytest.mark.parametrize(
    ("later", "lost", "standing"),
    [
        ([], [10], 1),
        ([end()], [10], 1),
        ([verdicts(20), verdicts(30), scan(2, at=2)], [20, 30], 2),
        ([scan(0, at=2)], [], 2),
        ([scan(0, at=2, cause="scan-timeout")], [10], 1),
        ([verdicts(20), scan(2, at=2)], [10], 1),
        ([verdicts(20)], [10], 1),
        ([verdicts(20), end(1)], [20], None),
        ([verdicts(20), end(2)], None, None),
    ],
)
def test_the_last_whole_verdicts_stand(later, lost, standing):
    heap = ImageHeap()
    for name, fields in [verdicts(10), scan(1, at=1), *later]:
        heap.add(name, fields)

    assert heap.scanned == (lost is not None)
    assert [size for _, size, _ in heap.held("lost")] == (lost or [])
    assert (heap.standing_scan and heap.standing_scan["at"]) == standing
