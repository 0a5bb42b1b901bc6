"""From a query to its lists. `pipeline.py` has the order of the stages; start there."""
