"""Tracepoints that the kernel serves: its own, and the USDT probes in a binary."""

from forktail.capture.plan import Plan
from forktail.capture.session import Session


def new_session(plan: Plan) -> Session:
    """With the probes that the plan names, if there are any."""
    if not plan.needs_kernel_probes:
        return Session(plan)
    from forktail.probes.selection import Probes

    return Session(plan, Probes)
