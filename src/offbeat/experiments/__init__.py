"""A/B tests in production: who gets which lists, what they did next, and what that shows.

A list or an event becomes a record (`records.py`). Records go to the impression log in batches
(`buffer.py`), and each batch updates running sums (`tally.py`). Results read only those sums.
"""
