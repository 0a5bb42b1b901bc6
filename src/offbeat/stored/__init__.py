"""What a fit produces, and the model file that keeps it."""
