"""Generated heaps, against dominators that are computed here from their definition."""

import random
from collections import Counter

import pytest

VARIABLES = {"first": 1, "second": 1, "queue": 3, "table": 600, "mine": 1, "pair": 2}
"""With their words, in the order that the program has."""
START = "start"


class Graph:
    def __init__(self, seed):
        draw = random.Random(seed)
        count = draw.choice([5, 30, 300, 900])
        self.sizes = [
            8 * draw.choice([1, 2, 3, 4, 20, 700]) + draw.randrange(8) for _ in range(count)
        ]
        self.sites = [draw.randrange(4) for _ in range(count)]
        words = dict(enumerate(size // 8 for size in self.sizes)) | VARIABLES
        self.pointers = {}

        def point(place, target):
            self.pointers[place, draw.randrange(words[place])] = target

        of_table = draw.choice([0.02, 0.7])
        for block in range(count):
            if draw.random() < of_table:
                point("table", block)
            elif block and draw.random() < 0.98:
                point(draw.randrange(max(block - 9, 0), block), block)
        for _ in range(draw.choice([0, 2, count // 20, count // 3])):
            point(draw.randrange(count), draw.randrange(count))
        for name in draw.choices(list(VARIABLES), k=8):
            point(name, draw.randrange(count))

        self.targets = {place: set() for place in words} | {START: set(VARIABLES)}
        for (place, _), target in self.pointers.items():
            self.targets[place].add(target)

    def text(self):
        numbers = [len(self.sizes)]
        numbers += [each for pair in zip(self.sizes, self.sites, strict=True) for each in pair]
        numbers.append(len(self.pointers))
        for (place, word), target in self.pointers.items():
            numbers += [
                ~list(VARIABLES).index(place) if place in VARIABLES else place,
                word,
                target,
            ]
        return " ".join(map(str, [len(numbers), *numbers])) + "\n"

    def distances(self, origin, without=None):
        found, queue = {origin: 0}, [origin]
        for place in queue:
            for target in self.targets[place] - found.keys() - {without}:
                found[target] = found[place] + 1
                queue.append(target)
        return found

    def dominated(self):
        """By variable, the blocks that cannot be reached without it; and then the rest."""
        live = self.distances(START).keys() - {START, *VARIABLES}
        held = {name: live - self.distances(START, name).keys() for name in VARIABLES}
        return held | {"shared": live.difference(*held.values())}


def site_of(stack):
    return int(stack[0].function.removeprefix("at_site_"))


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 325), marks=pytest.mark.slow)])
def test_each_root_holds_what_it_dominates(lab, build, seeds):
    graphs = list(map(Graph, seeds))
    run = lab.record(build("holders/graphs.c"), input="".join(each.text() for each in graphs))
    children = run.recording.tree()[1:]
    assert len(children) == len(graphs) and run.recording.holder_gaps() == []

    for graph, child in zip(graphs, children, strict=True):
        wanted, found = Counter(), Counter()
        dominated = graph.dominated()
        for name, blocks in dominated.items():
            for block in blocks:
                wanted[name, graph.sites[block], "bytes"] += graph.sizes[block]
                wanted[name, graph.sites[block], "blocks"] += 1
        for holder in run.recording.holders(child.id):
            root = holder.root
            name = "shared" if root.kind == "shared" else root.name
            assert root.kind in ("shared", "tls" if name in ("mine", "pair") else "global")
            assert holder.bytes == sum(site.bytes for site in holder.sites)
            distances = graph.distances(root.name)
            for site in holder.sites:
                found[name, site_of(site.stack), "bytes"] += site.bytes
                found[name, site_of(site.stack), "blocks"] += site.blocks
                way = [*map(site_of, site.path), site_of(site.stack)]
                assert is_a_way(graph, root.name, way)
                if name != "shared":
                    here = (each for each in dominated[name] if graph.sites[each] == way[-1])
                    assert len(way) <= min(map(distances.get, here))
        assert found == wanted


def is_a_way(graph, root, sites):
    """Whether the root points to the first site, and each site to the next."""
    places = {root}
    for site in sites:
        if not any(graph.sites[it] == site for place in places for it in graph.targets[place]):
            return False
        places = {block for block, its in enumerate(graph.sites) if its == site}
    return True
