import pytest
from heap.tallies import clean, each, slowly, verdicts


@pytest.mark.parametrize("vendor", ["stdc++", *slowly("jemalloc")])
def test_what_a_new_handler_allocates_is_recorded(lab, build, vendor):
    build.need(f"-l{vendor}")
    flags = [] if vendor == "stdc++" else ["-Wl,--no-as-needed", f"-l{vendor}"]
    run = clean(lab.record(build("heap/shortage.cpp", *flags), "handler"))

    assert verdicts(run) == each("lost", 1001, 1001) + each("reachable", 2001, 2002, 2002)


@pytest.mark.parametrize("limit", ["-v", *slowly("-d")])
def test_a_refusal_is_a_gap_if_the_agents_memory_may_have_caused_it(lab, build, limit):
    command = ["sh", "-c", f'ulimit {limit} 200000; exec "$@"', "sh", build("heap/shortage.cpp")]

    assert "crowded-out" in lab.record(*command, "fill_up").gap_codes("p2")
    assert lab.record(*command, "ask_too_much").gap_codes("p2") == []


def test_a_new_handler_of_the_runtimes_doubles_nothing(lab, build):
    run = clean(lab.record(build("heap/shortage.cpp"), "terminates"))

    assert [site.allocated_bytes for site in run.recording.heap()].count(1024) == 1
