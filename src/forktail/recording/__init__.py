"""A recording's folder, read into the model."""

from forktail.recording.load.folder import newest_recording
from forktail.recording.recording import Recording

__all__ = ["Recording", "newest_recording"]
