"""The order in which xdist hands out files. A long one must not be left to run alone at the end."""


def _time_allowed(test):
    mark = test.get_closest_marker("timeout")
    return mark.args[0] if mark else 0


def _length(tests):
    """Tests that take minutes have raised their timeouts."""
    is_slow = any(test.get_closest_marker("slow") for test in tests)
    return max(map(_time_allowed, tests)), is_slow, len(tests)


def longest_first(tests):
    by_file = {}
    for test in tests:
        by_file.setdefault(test.path, []).append(test)
    return [test for file in sorted(by_file.values(), key=_length, reverse=True) for test in file]
