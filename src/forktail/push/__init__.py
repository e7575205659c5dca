"""Sends the chunks of a rotated recording to Pyroscope.

It shares nothing with the recorder but the folder, and so cannot hold it up.
"""
