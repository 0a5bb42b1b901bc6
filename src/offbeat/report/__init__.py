"""Plain frames to one HTML file that opens offline."""
