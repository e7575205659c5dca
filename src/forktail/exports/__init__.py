"""Recordings in other tools' formats."""

FORMATS = ("pprof", "perfetto", "folded", "speedscope", "parquet", "sarif", "junit", "ctf")
