"""What compiled code is built from: the decorators, the array types, top-k and grouping."""
