"""Questions asked of a recording."""
