"""A page that is too large gives up detail, never a total, and says so."""

import random
from collections import Counter

import numpy as np
import pytest
from support.browsers import in_one_browser
from support.pages import figure, open_every_tab, rows

from forktail.ctf import Event
from forktail.html import events, recording_page, tree
from forktail.html.limits import Limits
from forktail.html.payload import column
from forktail.html.thinning import UNFINISHED, Thinned
from forktail.recording.stacks.tree import Tree

MARKER = 9


def path(built, node):
    return (*path(built, built.parent[node]), built.frame[node]) if node else ()


@pytest.mark.parametrize("budget", [1, 30, 300, 10_000])
def test_a_tree_has_every_stack_or_its_outer_part(budget):
    dice = random.Random(budget)
    stacks = [tuple(dice.choices(range(3), k=dice.randrange(9))) for _ in range(500)]
    weights = np.array([1000.0] + [dice.random() for _ in stacks[1:]])
    whole = Tree()
    built = tree.build(whole, column(map(whole.add, stacks)), weights, MARKER, budget)

    paths = [path(built, node) for node in range(len(built.parent))]
    assert len(set(paths)) == len(paths)
    assert sum(MARKER not in each for each in paths) <= budget
    for stack, tip, pruned in zip(stacks, built.tips, built.pruned, strict=True):
        found = paths[tip]
        assert found == ((*stack[: len(found) - 1], MARKER) if pruned else stack)
    assert built.pruned.any() == (budget < 10_000)
    assert budget < 30 or not built.pruned[0]


def thinned_rows(timed, most):
    thinned = Thinned(["job"], lambda event: 0, most)
    thinned.read((Event((name, at, fields, {}, "", "")) for at, name, fields in timed), print)
    return events.rows(thinned)


def test_thinning_keeps_counts_rare_events_and_the_longest_span():
    timed = []
    for n in range(3001):
        took = 90 if n == 1777 else 5
        timed += [(100 * n, "job_begin", {"n": n}), (100 * n + 1, "tick", {})]
        timed += [(100 * n + 2, "rare", {})] * (n % 500 == 1)
        timed += [(100 * n + took, "job_end", {"duration_ns": took})]
    found = thinned_rows(timed, 100)
    counts = Counter()
    for row in found:
        counts[row.name] += row.weight
    assert counts == {"job": 3001, "tick": 3001, "rare": 6}
    assert sum(row.weight > 0 for row in found) <= 100
    assert [row.weight for row in found if row.name == "rare"] == [1] * 6
    assert [row.kept.event.fields for row in found if row.kept.duration_ns == 90] == [{"n": 1777}]


def test_spans_that_overlap_or_lack_an_end_or_a_beginning():
    ms = 10**6
    timed = [(at * ms, "job_begin", {"n": at}) for at in (10, 20, 30)]
    timed += [
        (at * ms, "job_end", {"duration_ns": took * ms})
        for at, took in [(40, 30), (50, 20), (60, 55)]
    ]
    found = [
        (row.kept.event.fields.get("n"), row.kept.duration_ns) for row in thinned_rows(timed, 9)
    ]
    assert found == [(None, 55 * ms), (10, 30 * ms), (20, UNFINISHED), (30, 20 * ms)]


@pytest.mark.slow
@in_one_browser
def test_a_pruned_page_has_the_same_totals_and_says_what_it_lacks(thumbs, thumbs_page, visit):
    limits = Limits(nodes=40, samples=20, sites=3, events=20, event_bytes=10, source_bytes=10)
    small = thumbs_page.with_name("small.html")
    small.write_text(recording_page(thumbs.recording, limits=limits).html)

    def totals(page):
        found = [figure(page, card) for card in ("Leaks", "Peak heap", "CPU time", "Waiting")]
        for view in "Allocated", "Calls", "Peak":
            page.get_by_role("button", name=view, exact=True).click()
            found.append(page.locator(".status").inner_text())
        page.get_by_role("tab", name="Events").click()
        return found, {row["Type"]: row["Count"] for row in rows(page, "Types of event")}

    whole = visit(thumbs_page)
    expected = totals(whole)
    assert "To keep the page small" not in open_every_tab(whole)["Gaps"]
    pruned = visit(small)
    assert totals(pruned) == expected
    told = open_every_tab(pruned)["Gaps"]
    assert all(
        what in told for what in ("CPU time", "bytes allocated", " events", "source of 1 file")
    )
