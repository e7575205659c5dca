"""Receives the recordings that collectors stream, from TCP or from any pair of descriptors."""

from forktail.relay.receiver import Outcome, Receiver
from forktail.relay.server import Server

__all__ = ["Outcome", "Receiver", "Server"]
