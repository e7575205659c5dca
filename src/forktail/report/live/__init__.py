"""The live view. Only `app` and `table` import textual; only `feed`'s thread touches the recording."""
