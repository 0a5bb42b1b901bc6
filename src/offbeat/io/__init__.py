"""Reading logs, items and lists, and writing results."""
