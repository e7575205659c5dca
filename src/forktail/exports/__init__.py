"""Recordings in other tools' formats, and as SQL tables."""

FORMATS = ("pprof", "perfetto", "folded", "speedscope", "parquet", "sarif", "junit")
