"""The `forktail_run` fixture. Every pytest run loads this file, so it imports nothing more."""

from __future__ import annotations

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from forktail.testing import Runner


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
