"""The live view. Only `app` and `table` import textual; only `feed` reads the recording."""
