from attach.conftest import attach, cleanup, may_trace_siblings, start  # noqa: F401
from cpu.conftest import sampler, stage  # noqa: F401
