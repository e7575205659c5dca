"""A program sees its allocator's bytes, and stale pointers among them hide no leak."""

from contextlib import closing

import pytest
from attach.tools import Attach, Service
from heap.tallies import clean, each, slowly, verdicts

WAYS = ["malloc", "new", "memalign", "posix_memalign", "realloc"]
VENDORS = ["jemalloc", "tcmalloc", "mimalloc"]
slow = pytest.mark.slow


@pytest.fixture
def recycled(build):

    def linked_with(vendor=None):
        if not vendor:
            return build("heap/recycled.cpp")
        build.need(f"-l{vendor}")
        return build("heap/recycled.cpp", "-Wl,--no-as-needed", f"-l{vendor}")

    return linked_with


def column(text, index):
    return [int(line.split()[index]) for line in text.splitlines()]


@pytest.mark.parametrize("vendor", [None, *slowly(*VENDORS)])
def test_recycled_bytes_are_as_in_a_plain_run(lab, recycled, vendor):
    rows = 3 * len(WAYS) if vendor == "jemalloc" else None  # it shifts large blocks at random
    plain = column(lab.run(recycled(vendor), "bytes").stdout, 0)[:rows]

    assert any(plain)
    assert column(clean(lab.record(recycled(vendor), "bytes")).stdout, 0)[:rows] == plain


def test_glibcs_fill_pattern_is_as_in_a_plain_run(lab, recycled):
    env = {"MALLOC_PERTURB_": 165}
    plain = lab.run(recycled(), "bytes", env=env).stdout

    assert any(column(plain, 1))
    assert clean(lab.record(recycled(), "bytes", env=env)).stdout == plain


@slow
def test_jemallocs_junk_is_as_in_a_plain_run(lab, recycled):
    env = {"MALLOC_CONF": "junk:true"}
    plain = lab.run(recycled("jemalloc"), "bytes", env=env).stdout

    assert any(column(plain, 1))
    assert clean(lab.record(recycled("jemalloc"), "bytes", env=env)).stdout == plain


def test_recycled_bytes_are_as_in_a_plain_run_under_an_attach(lab, recycled):
    plain = lab.run(recycled(), "bytes_when_told", input="go\n").stdout.partition("\n")[2]
    with (
        closing(Service(lab, recycled(), "bytes_when_told")) as service,
        closing(Attach(lab, "-p", service.pid, "--heap", "-q")) as attach,
    ):
        lines = [service.ask("go"), *(service.line() for _ in plain.splitlines()[1:])]
        assert attach.stop().recording.heap()

    assert lines == plain.splitlines()


@pytest.mark.parametrize(
    ("vendor", "way", "size"),
    [
        (None, "malloc", 8000),
        (None, "realloc", 1 << 20),
        *(pytest.param(None, way, size, marks=slow) for way in WAYS for size in (2400, 30 << 20)),
        *(
            pytest.param(vendor, way, size, marks=slow)
            for vendor in VENDORS
            for way, size in [("malloc", 4096), ("realloc", 8192), ("new", 1 << 20)]
        ),
    ],
)
def test_stale_pointers_hide_no_leak_and_are_not_null(lab, recycled, vendor, way, size):
    run = clean(lab.record(recycled(vendor), WAYS.index(way), size))

    assert verdicts(run)["lost", 33] == 100


@pytest.mark.parametrize("asks", [{}, {"ASKS": 1}], ids=["size", "usable-size"])
@pytest.mark.parametrize("vendor", [None, *slowly(*VENDORS)])
def test_what_is_copied_or_zeroed_is_never_changed(lab, recycled, vendor, asks):
    clean(lab.record(recycled(vendor), "untouched_parts", env=asks))


def test_an_address_in_48_bits_replaces_a_stale_one_wholly(lab, recycled):
    assert verdicts(clean(lab.record(recycled(), "narrow_field"))) == each("reachable", 40, 2001)


@pytest.mark.parametrize("vendor", [None, *slowly("jemalloc")])
def test_fresh_pages_are_not_touched(lab, recycled, vendor):
    if lab.run(recycled(vendor), "fresh").stdout != "0\n":
        pytest.skip("this machine backs the heap with huge pages")

    assert clean(lab.record(recycled(vendor), "fresh")).stdout == "0\n"


def test_a_buffer_in_a_loop_is_not_read_through_and_makes_no_false_leak(lab, recycled):
    run = clean(lab.record(recycled(), "buffer"))

    assert verdicts(run) == each("reachable", 1 << 20, 2001) + each("possible", 2002)


def test_a_table_between_two_uses_of_a_buffer_hides_no_leak(lab, recycled):
    assert verdicts(clean(lab.record(recycled(), "table_after_buffer")))["lost", 33] == 100


def test_a_guard_page_in_a_recycled_block_is_not_read(lab, recycled):
    clean(lab.record(recycled(None), "guarded"))


@slow
def test_realloc_keeps_all_that_the_allocator_would_have_kept(lab, recycled):
    clean(lab.record(recycled("tcmalloc"), "filled_to_the_brim"))
