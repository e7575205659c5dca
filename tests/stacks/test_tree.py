"""The prefix tree, beside the same work done on tuples."""

import random
import threading
from array import array
from concurrent.futures import ThreadPoolExecutor

import pytest

from forktail.bulk import ABSENT, column
from forktail.errors import InputError
from forktail.recording.stacks.tree import ROOT, ByLabel, Keyed, Rewriting, Step, Tree


@pytest.fixture(params=range(8))
def grown(request):
    """Some nodes have more children than a list holds, and some labels recur on a path."""
    dice = random.Random(request.param)
    paths = ["".join(dice.choices("abcdefghi", k=dice.randrange(7))) for _ in range(400)]
    tree = Keyed()
    return tree, paths, column(map(tree.add_keys, paths))


def read(tree, nodes):
    pieces = tree.by_key(str.encode)
    return [each.decode() for each in tree.spelled(nodes, pieces, from_the_root=True)]


def test_equal_paths_have_one_node(grown):
    tree, paths, nodes = grown
    assert read(tree, nodes) == paths
    assert ["".join(each)[::-1] for each in tree.paths(nodes, tree.by_key(str))] == paths
    assert len(tree) == len({path[:n] for path in paths for n in range(len(path) + 1)})
    heads = ["".join(tree.keys[n] for n in each) for each in tree.heads(nodes, 3)]
    assert heads == [path[::-1][:3] for path in paths]


def test_a_label_weighs_once_however_often_it_recurs(grown):
    tree, paths, nodes = grown
    weights = column(2**40 + n for n in range(len(paths)))
    rows = list(zip(paths, weights, strict=True))
    by_node, by_label = tree.weigh(nodes, weights)
    assert list(by_label) == [sum(n for path, n in rows if key in path) for key in tree.keys]
    for start, node in zip(paths, nodes, strict=True):
        assert by_node[node] == sum(n for path, n in rows if path.startswith(start))


def test_orders(grown):
    tree, paths, nodes = grown
    assert [path for _, path in sorted(zip(tree.places(nodes, str), paths, strict=True))] == sorted(
        paths
    )
    order = tree.by_level()
    depths, parents = (
        list(map(len, read(tree, order))),
        list(map(order.index, tree.split(order)[0])),
    )
    assert sorted(order) == list(range(len(tree)))
    assert depths == sorted(depths) and parents == sorted(parents)


def test_rewriting_below_several_starts(grown):
    tree, paths, nodes = grown
    target = Keyed()

    def without_repeats(last, label):
        key = tree.keys[label]
        return Step(key, [] if key == last else [target.labels[key.upper()]])

    def squeezed(path):
        return "".join(key for n, key in enumerate(path) if path[n - 1 : n] != key).upper()

    roots = [str(n % 3) for n in range(len(paths))]
    rewriting = Rewriting(tree, target, "", without_repeats)
    found = rewriting.below(column(map(target.add_keys, roots)), nodes)
    assert read(target, found) == [a + squeezed(b) for a, b in zip(roots, paths, strict=True)]


def test_a_step_that_fails_or_rewrites_leaves_nothing_behind(grown):
    tree, paths, nodes = grown
    copy = Rewriting(tree, tree, None, lambda _, label: Step(None, [label]))

    def failing(_, label):
        if label == len(tree.keys) - 1:
            raise KeyError
        assert list(copy(nodes)) == list(nodes)
        return Step(None)

    with pytest.raises(KeyError):
        Rewriting(tree, Tree(), None, failing)(nodes)
    assert read(tree, copy(nodes)) == paths


@pytest.mark.parametrize(
    ("base", "kept", "fresh"),
    [(None, [1], [1]), (None, [0], [3]), (None, [0, 2], [1, 1]), ([0, 1], [0, 1], [1, 1])],
)
def test_runs_that_need_what_is_not_there_are_refused(base, kept, fresh):
    with pytest.raises(InputError, match="not there"):
        Tree().add_runs(base and column(base), column(kept), column(fresh), column([7, 8]))


def test_a_deep_path_costs_its_depth():
    tree, depth = Keyed(), 300_000
    labels = column([tree.labels["f"]] * depth)
    nodes = tree.add_runs(None, column(range(depth)), column([1] * depth), labels)
    assert len(tree) == depth + 1
    by_node, by_label = tree.weigh(nodes, column([1] * depth))
    assert by_node[ROOT] == by_label[0] == depth
    assert read(tree, nodes[-1:]) == ["f" * depth]


@pytest.mark.parametrize("code", "bhiq")
def test_a_narrow_column_keeps_its_sign(code):
    tree = Tree()
    tip = tree.add([0] * 70_000)

    assert tree.weigh(column([tip, tip]), array(code, [5, -7]))[0][ROOT] == -2
    with pytest.raises(IndexError, match="no such node"):
        tree.split(array(code, [ABSENT]))


def test_a_column_of_floats_is_refused():
    with pytest.raises(TypeError, match="integers"):
        Tree().weigh(column([ROOT]), array("d", [1.0]))


@pytest.mark.parametrize("label", [-1, 2**32])
def test_a_label_that_does_not_fit_is_not_taken_for_another(label):
    tree = Tree()
    nodes = column([tree.add([2**32 - 1])])

    with pytest.raises(OverflowError):
        tree.add([label])
    with pytest.raises(OverflowError):
        Rewriting(tree, tree, None, lambda *_: Step(None, [label]))(nodes)
    assert len(tree) == 2


def test_keys_that_no_path_has_do_not_disturb_the_order():
    tree = Keyed()
    assert [tree.labels[key] for key in "abcd"] == [0, 1, 2, 3]
    later, earlier = tree.places(column(map(tree.add_keys, "zy")), str)

    assert earlier < later


def test_threads_that_make_the_same_piece_both_spell_with_it():
    """The slower one stores its piece while the quicker is still using its own."""
    tree, size = Tree(), 1 << 20
    shared, longer = tree.add([0]), tree.add([1, 0])
    is_asking, may_answer = threading.Event(), threading.Event()

    def make(label):
        if threading.current_thread() is not threading.main_thread():
            is_asking.set()
            may_answer.wait()
        elif label:
            may_answer.set()
            slower.result()
        return b"ab"[label : label + 1] * size

    pieces = ByLabel(lambda: 2, make)
    with ThreadPoolExecutor(1) as pool:
        slower = pool.submit(list, tree.spelled(column([shared]), pieces))
        is_asking.wait()
        [text] = tree.spelled(column([longer]), pieces)

    assert (text.count(b"a"), text.count(b"b")) == (size, size)
    assert slower.result()[0].count(b"a") == size


@pytest.mark.parametrize(
    "use",
    [
        lambda tree, nodes, ask: tree.paths(nodes, ByLabel(lambda: 3, ask)),
        lambda tree, nodes, ask: tree.highest(nodes, ByLabel(lambda: 3, ask), 2, 2),
        lambda tree, nodes, ask: list(
            tree.spelled(nodes, ByLabel(lambda: 3, lambda n: b"%d" % ask(n)))
        ),
        lambda tree, nodes, ask: Rewriting(tree, Tree(), 0, lambda _, n: Step(0, [ask(n)]))(nodes),
    ],
)
def test_nodes_that_change_during_a_call_are_read_as_they_were(use):
    tree = Tree()
    nodes = column([tree.add([0, 1]), tree.add([2])])
    expected = use(tree, nodes, int)

    def spoil(label):
        nodes[1] = 2**31
        return label

    assert use(tree, nodes, spoil) == expected
