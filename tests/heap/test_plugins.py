from pathlib import Path

import pytest
from heap.tallies import SHARED, clean, functions, sites_of


@pytest.fixture
def plugins(build):
    def plugin(name, size, frame):
        flags = f"-DNAME={name}", f"-DSIZE={size}", f"-DFRAME={frame}"
        return build("heap/plugin.c", *SHARED, "-O2", *flags, name=f"lib{name}.so")

    return plugin("one", 1001, 200), plugin("two", 1002, 900)


def blamed(run):
    return [
        (leak.bytes, Path(leak.stack[0].module).name, functions(leak), leak.complete)
        for leak in run.leaks("lost", "indirect")
    ]


ONE = ("libone.so", ["one", "enter", "visit", "main"], True)
TWO = ("libtwo.so", ["two", "enter", "visit", "main"], True)


@pytest.mark.parametrize("mode", ["plain", "deepbind"])
def test_plugins_at_one_address_each_get_their_own_leaks(any_lab, build, plugins, mode):
    run = clean(any_lab.record(build("heap/host.c"), mode, plugins[0], *plugins, plugins[0]))

    assert len(set(run.stdout.split()[1:])) == 1
    assert blamed(run) == [(3 * 1001, *ONE), (1002, *TWO)]
    assert [site.live_blocks for site in sites_of(run, 2001)] == [0]


def test_modules_that_iconv_unloads_are_not_blamed(any_lab, build, plugins):
    run = clean(any_lab.record(build("heap/host.c"), "iconv", *plugins))

    assert blamed(run) == [(1002, *TWO), (1001, *ONE)]
    converters = [s for s in run.recording.heap() if "/gconv/" in s.stack[0].module]
    assert {Path(site.stack[0].module).name for site in converters} >= {"UTF-16.so", "UTF-32.so"}
    assert all(site.complete for site in converters)


def test_dlopen_still_searches_the_callers_run_path(any_lab, build, plugins):
    host = build("heap/host.c", f"-Wl,--enable-new-dtags,-rpath,{plugins[0].parent}")

    assert blamed(clean(any_lab.record(host, "plain", "libone.so"))) == [(1001, *ONE)]


def test_a_deepbind_plugin_beside_another_allocator_is_a_gap(lab, build, plugins):
    build.need("-ljemalloc")
    host = build("heap/host.c", "-Wl,--no-as-needed", "-ljemalloc")
    run = clean(lab.record(host, "deepbind", plugins[0], env={"SEPARATE_HEAPS": 1}), "deepbind")

    assert blamed(run) == []


def test_dlmopen_is_recorded_in_the_programs_namespace_and_a_gap_in_another(lab, build, plugins):
    command = build("heap/host.c"), "deepbind", plugins[0]
    assert blamed(clean(lab.record(*command, env={"NAMESPACE": 0}))) == [(1001, *ONE)]
    clean(lab.record(*command, env={"NAMESPACE": -1, "SEPARATE_HEAPS": 1}), "deepbind")


def test_the_first_dlopen_in_the_middle_of_a_hooks_first_call(lab, build):
    run = lab.record(build("heap/first_use.c", "-ldl"))

    assert (run.status, run.stderr) == (0, "")
    assert int(run.stdout) > 1
