import os
import sys
from pathlib import Path

import pytest
from pythons.tools import Python

# The folders that .ci/fetch-pythons makes in $OTHER_PYTHONS.
WITH_GIL = ["3.10", "3.12", "3.13", "3.14", "3.15"]
FREE_THREADED = "3.14t"


def _find(name):
    if name == "own":
        return Python(sys.executable)
    folder = os.environ.get("OTHER_PYTHONS", "")
    path = Path("/usr/bin/python3") if name == "system" else Path(folder, name, "bin/python")
    if not (path.is_absolute() and path.exists()):
        pytest.skip(f"missing tool: Python {name}; see .ci/fetch-pythons")
    return Python(path)


def _among(*others):
    params = ["own", *(pytest.param(each, marks=pytest.mark.slow) for each in others)]
    return pytest.fixture(scope="session", params=params)(lambda request: _find(request.param))


python = _among("system", *WITH_GIL)
"""Every version with a GIL. The quick run has only the one that runs the tests."""
any_python = _among("system", *WITH_GIL, FREE_THREADED)
few_pythons = _among(WITH_GIL[0], WITH_GIL[-1])
"""For what takes long, and depends little on the version."""


@pytest.fixture(scope="session")
def own_python():
    return _find("own")


@pytest.fixture(scope="session")
def free_threaded_python():
    return _find(FREE_THREADED)
