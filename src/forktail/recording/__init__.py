"""A recording's folder, read into the model."""

from forktail.recording.facade.heap import SiteOrder
from forktail.recording.facade.opened import Globs, Selectors
from forktail.recording.load.folder import newest_recording
from forktail.recording.recording import Recording

__all__ = ["Globs", "Recording", "Selectors", "SiteOrder", "newest_recording"]
