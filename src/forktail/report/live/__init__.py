"""The live view. Only `app` imports textual, and only `feed`'s thread touches the recording."""
