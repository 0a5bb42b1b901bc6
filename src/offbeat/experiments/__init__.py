"""A/B tests in production: who gets which lists, what they did next, and what that shows.

A list or an event becomes a record (`records.py`). Records go to the impression log in batches:
lists from memory (`buffer.py`), and events from the store (`outbox.py`). Each batch updates running
sums (`tally.py`). Results read only those sums.
"""
