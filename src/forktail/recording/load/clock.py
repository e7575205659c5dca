"""Every `at` of a recording is in nanoseconds on the monotonic clock of its machine."""

Span = tuple[float, float]
"""From and until."""

ALWAYS: Span = (float("-inf"), float("inf"))
