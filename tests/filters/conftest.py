from tracing.conftest import cflags  # noqa: F401
