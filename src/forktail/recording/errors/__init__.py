"""Crashes and heap errors. It is loaded only for a recording that has some."""
