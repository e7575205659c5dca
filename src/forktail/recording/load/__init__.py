"""From a folder to typed values: the only code that knows the names and fields of events."""
