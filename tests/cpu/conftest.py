import pytest
from cpu.tools import OPTIMISED, PTRACE, Stage


@pytest.fixture(scope="session")
def program(build):
    return build("cpu/script.c", *OPTIMISED)


@pytest.fixture
def script(program):
    """The command line for steps in the language of script.c. SELF stands for the program."""
    return lambda steps: [program, *steps.replace("SELF", str(program)).split()]


@pytest.fixture(scope="session")
def shapes(build):
    return build("cpu/shapes.c", *OPTIMISED)


@pytest.fixture(params=["perf", "ptrace"])
def sampler(request):
    """The variables that choose each sampler."""
    return PTRACE if request.param == "ptrace" else {}


@pytest.fixture
def stage():
    stage = Stage()
    yield stage
    stage.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sampling takes real CPU time, so a test for both users is a slow one for root."""
    for item in items:
        as_root = hasattr(item, "callspec") and item.callspec.params.get("any_lab") == "root"
        if as_root and item.path.parent.name == "cpu":
            item.add_marker(pytest.mark.slow)
