"""From a log to a fitted recommender. `steps.py` has the order; start there."""
