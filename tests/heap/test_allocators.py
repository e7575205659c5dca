from collections import Counter

import pytest
from heap.tallies import SHARED, clean, each, made, verdicts

STANDARD = [*range(1001, 1011), *range(1021, 1029), *range(2001, 2011), *range(2021, 2033)]
STANDARD_LOST = each("lost", *(size for size in STANDARD if size < 2000 and size != 1004))


@pytest.fixture(params=["jemalloc", "tcmalloc", "mimalloc"])
def vendor(request, build):
    build.need(f"-l{request.param}")
    return request.param


def command(build, source, vendor, how):
    if how == "linked":
        return [build(source, "-Wl,--no-as-needed", f"-l{vendor}")]
    return ["env", f"LD_PRELOAD=lib{vendor}.so", build(source)]


def last(run):
    return run.recording.tree()[-1].id


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_standard_functions_on_another_allocator(any_lab, build, vendor, how):
    run = clean(any_lab.record(*command(build, "heap/family.cpp", vendor, how), "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run, last(run)) == STANDARD_LOST
    assert run.recording.mappings() == []


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_an_allocators_own_functions(any_lab, build, vendor, how):
    run = clean(any_lab.record(*command(build, "heap/vendors.c", vendor, how), vendor))

    expected = Counter([*range(1001, 1006), *range(2001, 2005), 3001])
    lost = each("lost", *range(1001, 1006))
    if vendor == "jemalloc":
        del lost["lost", 1003]
    if vendor == "mimalloc":
        expected += {2002: 499, 2000000: 1}
    assert made(run) == expected
    assert verdicts(run, last(run)) == lost + each("reachable", 3001)
    assert run.recording.mappings() == []


def test_an_allocators_caches_neither_hide_nor_invent_leaks(lab, build, vendor):
    run = clean(lab.record(*command(build, "heap/vendors.c", vendor, "linked"), "threads_and_fork"))

    assert verdicts(run, "p1") == each("lost", 1001, 5000001, *[48] * 1000) + each(
        "reachable", 3001
    )
    assert verdicts(run, "p2") == each("lost", 1002) + each("reachable", 3002)
    assert run.recording.mappings() == []


def test_an_allocator_beside_libcs_keeps_its_contents(lab, build):
    build.need("-ltcmalloc")
    program = build("heap/vendors.c", "-Wl,--no-as-needed", "-lc", "-ltcmalloc")

    assert verdicts(clean(lab.record(program, "beside_libc"))) == each("lost", 1001, 1002)


@pytest.mark.parametrize("kind", ["STATIC_ARENA", "MAPPED_ARENA", "WRAPPER"])
def test_an_allocator_in_the_programs_own_library(any_lab, build, kind):
    library = build("heap/own_malloc.c", *SHARED, f"-D{kind}", name="libown.so")
    preload = ["env", f"LD_PRELOAD={library}"]
    run = clean(any_lab.record(*preload, build("heap/family.cpp"), "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run, "p2") == STANDARD_LOST
    assert run.recording.mappings() == []

    run = clean(any_lab.record(*preload, build("heap/forks.c"), "generations"))
    assert verdicts(run, "p3") == each("lost", 2003, 2005) + each("reachable", 2001, 2002, 2004)


def test_a_library_with_an_allocator_built_in_still_holds_blocks(lab, build):
    library = build("heap/embedding.c", *SHARED, name="libengine.so")
    run = clean(lab.record(build("heap/embedding.c", "-DPROGRAM", library)))

    assert verdicts(run) == each("lost", 1001) + each("reachable", 2001, 2002)


def test_a_library_that_replaces_only_operator_new(any_lab, build):
    library = build("heap/own_new.cpp", *SHARED, name="libnew.so")
    program = build("heap/family.cpp")
    run = clean(any_lab.record("env", f"LD_PRELOAD={library}", program, "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run, "p2") == STANDARD_LOST


def test_operator_new_in_the_executable_is_seen_through_its_malloc(lab, build):
    operators = build("heap/own_new.cpp", "-c", name="new.o")
    [leak] = clean(lab.record(build("heap/names.cpp", operators))).leaks()

    assert (leak.kind, leak.bytes, leak.allocator) == ("lost", 1001 + 16, "_Znwm")
    assert leak.stack[0].function == "shop::Shelf<char>::stock(int)"
