import platform

import pytest
from ports.tools import OldKernel


@pytest.fixture
def old_kernel(build, lab):
    if platform.machine() != "x86_64":
        pytest.skip("the filter knows the system calls of x86")
    return OldKernel(build("ports/old_kernel.c"), lab)
