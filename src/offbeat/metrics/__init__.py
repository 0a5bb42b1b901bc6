"""Metrics on arrays. Lists are item codes, users × n, best first and padded with -1."""
