"""The page has the totals that every other output has, for the same selection."""

import re

import pytest
from support.commands import answer, printed
from support.pages import figure, nanoseconds, rows
from support.selections import generated, selections
from support.workers import stepped_workers

import forktail
from forktail.analysis import views
from forktail.wording.numbers import rate, size

pytestmark = pytest.mark.slow


def is_size(text, count):
    """To the last digit that is shown. Python and JavaScript round a tie differently."""
    return (
        text in (size(count - 1), size(count), size(count + 1))
        if count >= 10_000
        else text == (size(count) if count else "")
    )


def sampled_ns(recording, it, view):
    """Time that is in no sample has no times, so the page has it only for whole processes."""
    rows = views.view(recording.narrowed(**it.filters), view, it.process).rows
    begin, end = it.begin_ns or 0, it.end_ns or recording.end_ns
    times = rows.times()
    samples = zip(times.time_ns, times.weight_ns, strict=True)
    whole = {p.id for p in recording.tree() if begin <= p.start_ns and p.end_ns <= end}
    rest = recording.remainders(it.process) if view == "cpu" and not it.focus else []
    return sum(ns for at, ns in samples if begin <= at <= end) + sum(
        each.cpu_ns for each in rest if each.process in whole or not it.is_ranged
    )


@pytest.mark.parametrize("seed", [4, 5])
def test_every_view_has_the_terminals_total(studio, build, tmp_path, visit, seed):
    recording, path = generated(studio, build, seed), tmp_path / "page.html"
    for it in selections(recording, seed, 4):
        printed("html", recording.path, "-o", path, *it.filter_flags())
        begin = (it.begin_ns or recording.start_ns) - recording.start_ns
        end = (it.end_ns or recording.end_ns) - recording.start_ns
        state = f"p={','.join(id[1:] for id in it.process)}" + f"&t={begin},{end}" * it.is_ranged
        flags = it.flags(recording, with_threads=False)
        document = answer("heap", recording.path, "--sort=peak", *flags)
        page = visit(path, state)

        def shown(title, page=page):
            page.get_by_role("button", name=title, exact=True).click()
            return page.locator(".status").inner_text().lstrip("~")

        def total(field, document=document):
            return sum(site[field] for site in document["sites"])

        for title, field in {
            "Allocated": "allocated_bytes",
            "Peak": "peak_bytes",
            "At end": "live_bytes",
        }.items():
            assert is_size(shown(title), total(field)), (it, title, total(field))
        assert shown("Calls") == (f"{total('allocations'):,}" if total("allocations") else ""), it
        if found := re.search(
            r"from (\S+) to (\S+) calls", page.get_by_role("tabpanel").inner_text()
        ):
            bounds = zip(*(each["allocations_bounds"] for each in document["periods"]), strict=True)
            assert found.groups() == tuple(f"{sum(each):,}" for each in bounds), it

        for title, view in {"CPU": "cpu", "Off-CPU": "off-cpu"}.items():
            expected = sampled_ns(recording, it, view)
            assert nanoseconds(shown(title)) == pytest.approx(expected, rel=0.01, abs=2e6), it

        alive = [each.id for each in recording.tree(it.process, **it.span)]
        leaks = forktail.check_leaks(recording, process=alive).leaks if alive else []
        assert is_size(shown("Leaked"), it.by_stack(leaks, "bytes").total()), it
        notices = " ".join(page.locator(".notices").all_inner_texts())
        assert (f"stacks through {it.focus}" in notices) == bool(it.focus)
        assert all(each in notices for each in it.hide)
        page.close()


def test_peaks_of_children_in_turn_are_called_a_sum(studio, build, publish, visit):
    run = studio.record(build("growth/workers.c"), "turns")
    page = visit(publish(run.path), "view=peak")
    assert figure(page, "Peak heap") == "8.0 MiB"
    assert "the sum of 3 processes' own peaks" in page.get_by_role("tabpanel").inner_text()
    page.get_by_role("tab", name="Heap sites").click()
    text = page.get_by_role("tabpanel").inner_text()
    assert "24.0 MiB is the sum at 3 processes' peaks" in text and "24.0 MiB at peak" not in text


def test_growth_has_one_row_for_workers_and_the_figures_of_the_sites(lab, build, publish, visit):
    recording = stepped_workers(lab, build, "leak")
    page = visit(publish(recording.path), "tab=growth")
    much, little = rows(page, "Growth")
    first = recording.shared_growth(top=1)[0].site
    assert much["In"] == little["In"] == "3 processes: workers"
    assert (much["Pace"], much["At end"]) == (rate(first.bytes_per_second), size(first.end_bytes))
    page.get_by_role("tab", name="Heap sites").click()
    assert [row["At end"] for row in rows(page, "Heap sites")[:2]] == [
        much["At end"],
        little["At end"],
    ]


def test_shared_memory_is_named_in_the_page(lab, build, publish, visit):
    page = visit(publish(stepped_workers(lab, build, "shared").path), "tab=heap")
    text = page.get_by_role("tabpanel").inner_text()
    assert "24.0 MiB of shared memory (anonymous) is mapped by 3 processes" in text
    assert re.search(r"private, [\d.]+ MiB shared, .* file-backed", text)
