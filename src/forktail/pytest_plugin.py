"""The fixture and the markers. Every pytest run loads this file, so it imports nothing more."""

from __future__ import annotations

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from forktail.testing import Runner

_MARKERS = {
    "forktail_limit_memory": "(limit): fail if the test's heap peaks above a size such as '24M'",
    "forktail_limit_leaks": "(limit, *, kinds): fail if a Python line leaves more than that behind",
}


def pytest_configure(config: pytest.Config) -> None:
    for name, description in _MARKERS.items():
        config.addinivalue_line("markers", name + description)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    marks = [item.get_closest_marker(name) for name in _MARKERS]
    if any(marks):
        from forktail.limits.markers import impose

        impose(item, *marks)


@pytest.fixture
def forktail_run(tmp_path_factory: pytest.TempPathFactory) -> Runner:
    """Records a command's whole process tree, for assertions on its errors, leaks and peak memory.

    run = forktail_run(["./server", "--once"])
    run.assert_no_errors()
    run.assert_no_leaks()
    run.assert_peak_below("64M")
    """
    from forktail.testing import Runner

    return Runner(tmp_path_factory.mktemp("forktail"))
