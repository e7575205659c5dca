"""Starting a recording. Uses only the standard library."""
