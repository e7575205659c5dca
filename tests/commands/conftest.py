import pytest


@pytest.fixture
def program(build):
    return build("commands/leaks.c")
