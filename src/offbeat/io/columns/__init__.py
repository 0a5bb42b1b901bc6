"""What each column of a `Table` means, and its values in their proper types."""
