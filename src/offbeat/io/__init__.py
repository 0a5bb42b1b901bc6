"""Readers, result writers and the model file."""
