"""A plain CTF trace gets the timeline and the table of events."""

import calendar
import struct

import pytest
from support.browsers import at_both_widths, in_one_browser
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
    assert page.locator("aside code").all_inner_texts() == ["27", "0xffffffffffffffff", "1"]
    assert "Time (UTC)" not in rows(page, "Events")[0]  # its clock does not count from the epoch


@pytest.mark.slow
@in_one_browser
def test_without_a_clock_events_are_numbered(studio, publish, visit):
    page = visit(publish(trace(studio, 4, timed=False)))
    assert "no clock" in page.locator("header").inner_text()
    assert [row["Time"] for row in rows(page, "Events")] == ["#0", "#1", "#2", "#3"]


@pytest.mark.slow
@in_one_browser
def test_damage_is_a_gap_and_a_finding(studio, publish, visit):
    page = visit(publish(trace(studio, 10, tail=b"\x01\x02\x03"), status=1))
    assert figure(page, "Events") == "10"
    assert "cpu1 at byte" in open_every_tab(page)["Gaps"].lower()


@pytest.mark.slow
@in_one_browser
def test_an_empty_trace_says_so_and_why(studio, publish, visit):
    banner = visit(publish(trace(studio, 0))).locator(".banner").inner_text()
    assert "This trace is empty" in banner and "declares 1 type of event" in banner


@pytest.mark.slow
@at_both_widths
def test_events_have_their_context_and_time_of_day(studio, publish, visit):
    (folder := studio.new_path()).mkdir()
    context = "event.context := struct { u64 vpid; u64 vtid; string procname; hex ip; };"
    metadata = (METADATA % (CLOCK + context)).replace(
        "trace {", "typealias integer { size = 64; align = 8; base = 16; } := hex;\ntrace {", 1
    )
    (folder / "metadata").write_text(metadata)
    midnight = calendar.timegm((2024, 3, 1, 0, 0, 0)) * 10**9
    events = [(midnight - 1, 8, b"reader"), (midnight + 1_000_002, 9, b"writer")]
    (folder / "cpu0").write_bytes(
        struct.pack("<Q", 3)
        + b"".join(
            struct.pack(f"<3Q{len(name) + 1}s3Q", at, 7, tid, name, 0xAB00 + tid, 0, 0)
            for at, tid, name in events
        )
    )
    page = visit(publish(folder))
    shown = [(row["Time (UTC)"], row["In"]) for row in rows(page, "Events")]
    assert shown == [("23:59:59.999999", "reader"), ("00:00:00.001000", "writer")]
    assert "2024-02-29 23:59:59.999999999 UTC" in page.locator("aside").inner_text()
    page.get_by_label("Search", exact=True).fill("vtid = 9")
    assert "2024-03-01 00:00:00.001000002 UTC" in page.locator("aside").inner_text()
    names, values = (
        page.locator("aside dl").last.locator(tag).all_inner_texts() for tag in ("dt", "dd")
    )
    assert dict(zip(names, values, strict=True)) == {
        "cpu_id": "3",
        "vpid": "7",
        "vtid": "9",
        "procname": '"writer"',
        "ip": "0xab09",
    }
    page.get_by_role("button", name="writer (tid 9)").click()
    assert figure(page, "Events") == "1"
