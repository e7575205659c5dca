"""A plain CTF trace gets the timeline and the table of events."""

import struct

import pytest
from support.pages import drag, figure, open_every_tab, rows

METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
clock { name = c; freq = 1000000000; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := stamp;
stream { packet.context := struct { u64 cpu_id; }; %s };
event {
    name = "tick";
    fields := struct { u64 n; integer { size = 64; align = 8; base = 16; } at; };
};
"""
CLOCK = "event.header := struct { stamp timestamp; };"


def trace(studio, count, *, timed=True, tail=b""):
    """Events a microsecond apart, on two CPUs in turn."""
    folder = studio.new_path()
    folder.mkdir()
    (folder / "metadata").write_text(METADATA % (CLOCK * timed))
    for cpu in 0, 1:
        words = [(1000 * n, n, 2**64 - 1)[not timed :] for n in range(cpu, count, 2)]
        flat = [cpu, *(word for each in words for word in each)]
        (folder / f"cpu{cpu}").write_bytes(struct.pack(f"<{len(flat)}Q", *flat) + tail * cpu)
    return folder


def test_lanes_a_range_and_a_search(studio, publish, visit):
    page = visit(publish(trace(studio, 101)))
    assert page.locator(".labels .lane").all_text_contents() == ["CPU 051", "CPU 150"]
    lanes = page.get_by_role("region", name="Lanes").locator(".lead b")
    assert lanes.all_inner_texts() == ["51", "50"]
    drag(page, page.locator(".tracks canvas"), 0.205, 0.305)
    assert figure(page, "Events") == "10"
    page.get_by_role("treeitem").last.click()
    wanted = [f"n = {n}, at = 0xffffffffffffffff" for n in (21, 23, 25, 27, 29)]
    assert [row["Fields"] for row in rows(page, "Events")] == wanted
    page.get_by_label("Search", exact=True).fill("n = 27")
    assert [row["Time"] for row in rows(page, "Events")] == ["0.000027000 s"]
    assert page.locator("aside code").all_inner_texts() == ["27", "0xffffffffffffffff"]


@pytest.mark.slow
def test_without_a_clock_events_are_numbered(studio, publish, visit):
    page = visit(publish(trace(studio, 4, timed=False)))
    assert "no clock" in page.locator("header").inner_text()
    assert [row["Time"] for row in rows(page, "Events")] == ["#0", "#1", "#2", "#3"]


@pytest.mark.slow
def test_damage_is_a_gap_and_a_finding(studio, publish, visit):
    page = visit(publish(trace(studio, 10, tail=b"\x01\x02\x03"), status=1))
    assert figure(page, "Events") == "10"
    assert "cpu1 at byte" in open_every_tab(page)["Gaps"].lower()


@pytest.mark.slow
def test_an_empty_trace_says_so_and_why(studio, publish, visit):
    banner = visit(publish(trace(studio, 0))).locator(".banner").inner_text()
    assert "This trace is empty" in banner and "declares 1 type of event" in banner
