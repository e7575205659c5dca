from pathlib import Path

import pytest
from lttng.peer import Daemon
from support.lab import PROGRAMS, need


@pytest.fixture(autouse=True)
def _no_other_daemon(request, build):
    build.need("-llttng-ust", what="liblttng-ust-dev")
    if any(Path("/var/run/lttng").glob("lttng-ust-sock-*")):
        pytest.skip("its programs would register with the machine's own LTTng daemon")
    for name in {"lab", "user_lab"}.intersection(request.fixturenames):
        lab = request.getfixturevalue(name)
        lab.env["LTTNG_HOME"] = str(lab.folder)


@pytest.fixture(scope="session")
def shop_with(build):
    def shop_with(*flags, builder=build, **others):
        logs = PROGRAMS / "lttng/logs.c"
        return builder("lttng/shop.c", logs, *flags, "-llttng-ust", "-ldl", **others)

    return shop_with


@pytest.fixture
def shop(shop_with):
    return shop_with()


@pytest.fixture(scope="session")
def library(build):
    return lambda source, *flags: build(
        f"lttng/{source}", "-shared", "-fPIC", *flags, "-llttng-ust", "-ldl", name="library.so"
    )


@pytest.fixture
def daemon(user_lab):
    """An ordinary user's, since root's would be the whole machine's."""
    need("lttng", "lttng-sessiond")
    with Daemon(user_lab) as daemon:
        yield daemon
