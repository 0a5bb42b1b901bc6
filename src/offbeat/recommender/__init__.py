"""Fitting to a budget, and answering queries."""
