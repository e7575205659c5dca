"""Whose verdicts stand, where packets are missing. Real recordings cannot be made to lose one."""

import pytest

from forktail.bulk import column
from forktail.recording.heap.image import ImageHeap
from forktail.recording.load.heap import ImageEnd, LiveScan, VerdictBatch


def verdicts(size):
    row = {"site": [1], "kind": [0], "bytes": [size], "blocks": [1], "held": [], "holder": []}
    return VerdictBatch(**{name: column(values) for name, values in row.items()})


def scan(rows, at, cause=""):
    return LiveScan(at, cause, pause_ns=0, scan_ns=0, verdict_count=rows)


def end(rows=None):
    causes = {"heap_cause": "", "blind_cause": "", "scan_cause": ""}
    state = {"running": False, "scanned": rows is not None, "verdict_count": rows or 0}
    return ImageEnd(at=9, image=1, dropped=0, **state, **causes)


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
    for event in [verdicts(10), scan(1, at=1), *later]:
        heap.add(event)

    assert heap.scanned == (lost is not None)
    assert list(heap.held("lost").bytes) == (lost or [])
    assert (heap.standing_scan and heap.standing_scan.at) == standing


@pytest.mark.parametrize(
    ("span", "lost"),
    [
        ((0, 9), [70]),
        ((0, 2), [10]),
        ((2, 4), [20]),
        ((4, 9), [40]),
        ((2, 2), None),
        ((6, 9), None),
    ],
)
def test_a_span_has_what_its_last_scan_found_anew(span, lost):
    heap = ImageHeap()
    for size, at in [(10, 1), (30, 3), (70, 5)]:
        heap.add(verdicts(size))
        heap.add(scan(1, at))

    view = heap.between(*span)
    assert (view and list(view.held("lost").bytes)) == lost
    assert list(heap.held("lost").bytes) == [70]
