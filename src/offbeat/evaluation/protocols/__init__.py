"""One file for each way to compare recommenders or detectors."""
