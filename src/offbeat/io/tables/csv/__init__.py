"""From the bytes of delimited text to a `Table`."""
