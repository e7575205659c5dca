"""The pytest markers that limit the memory of a test itself."""
