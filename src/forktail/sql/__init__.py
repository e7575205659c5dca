"""Recordings and traces as SQL tables, for queries and for Parquet. The only user of DuckDB."""
