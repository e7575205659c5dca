import pytest
from rotation.tools import build_service


@pytest.fixture(scope="session")
def service(build):
    return build_service(build)
