"""Logs, catalogues and ids, as arrays."""
