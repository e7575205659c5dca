"""Numbers, labels and notes as plain strings, each worded once for every output."""
