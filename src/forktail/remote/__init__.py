"""Records on another machine through the system's ssh. That needs only a shell and a few tools."""

from forktail.remote.run import RemoteRun
from forktail.remote.snapshot import remote_snapshot

__all__ = ["RemoteRun", "remote_snapshot"]
