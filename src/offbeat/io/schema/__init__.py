"""What a log's columns mean: decided once from a sample, then applied to any of its rows."""
