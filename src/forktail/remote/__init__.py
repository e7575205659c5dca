"""Records on another machine through the system's ssh. That needs only a shell and a few tools."""

from forktail.remote.session import RemoteSession, Result, remote_snapshot

__all__ = ["RemoteSession", "Result", "remote_snapshot"]
